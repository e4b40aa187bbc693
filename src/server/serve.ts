import { once, setMaxListeners } from 'node:events';
import http from 'node:http';
import type { Logger } from 'pino';
import { collectDefaultMetrics } from 'prom-client';
import type { KubeClient } from '../kube/client.js';
import { EventRecorder } from '../kube/events.js';
import { LeaderElection } from '../kube/lease.js';
import { OBJECT_NAME } from '../kube/names.js';
import { VALIDATING_WEBHOOKS } from '../kube/resources.js';
import { systemClock } from '../runtime/clock.js';
import { Metrics } from '../runtime/metrics.js';
import { VERSION } from '../runtime/package.js';
import { SettingsSource } from '../settings/settings-source.js';
import { CertificateController } from '../tls/controller.js';
import { admissionApp } from './admission-app.js';
import { healthApp } from './health-app.js';
import { listen, WebhookListener } from './listener.js';
import { ManagerSwitch } from './manager-switch.js';
import { admissionMetrics, controllerCounter } from './metrics.js';

export interface ServeOptions {
  client: KubeClient;
  log: Logger;
  namespace: string;
  /** The name under which the API server calls us. */
  host: string;
  bindAddress: string | undefined;
  port: number;
  healthPort: number;
  /** Aborts when the process is asked to stop. */
  termination: AbortSignal;
}

export function registerProcessMetrics(metrics: Metrics, election: LeaderElection, tls: CertificateController): void {
  collectDefaultMetrics({ register: metrics });
  metrics.gauge('zonewarden_build_info', 'Always 1.', ['version'], () => [[{ version: VERSION }, 1]]);
  metrics.value('zonewarden_leader', '1 on the replica that runs the controllers.', () => Number(election.isLeader()));
  const help = 'When the certificate in use, or its CA, expires.';
  metrics.gauge('zonewarden_certificate_expiry_timestamp_seconds', help, ['certificate'], () =>
    Object.entries(tls.expiries() ?? {}).map(([certificate, time]) => [{ certificate }, time / 1000]),
  );
}

/** Runs one replica until it is asked to stop and has stopped cleanly. */
export async function serve(options: ServeOptions): Promise<void> {
  const client = options.client.on('background');
  const { log, namespace, host, bindAddress, termination } = options;
  const stopper = new AbortController();
  setMaxListeners(0, stopper.signal);
  const connection = { client, log, signal: stopper.signal, clock: systemClock };
  const settings = await SettingsSource.start(connection, namespace);
  log.level = settings.current.logLevel;

  const registry = new Metrics();
  const counted = controllerCounter(registry, connection.clock);
  const listener = new WebhookListener(
    admissionApp((name) => managers.webhook(name), admissionMetrics(registry), connection),
    connection.clock,
  );
  const certificates = new CertificateController(connection, {
    namespace,
    host,
    settings: () => settings.current.tls,
    serve: (pair) => listener.use(pair),
  });
  void certificates.run((step) => counted('certificates', step));
  const election = new LeaderElection(
    { ...connection, client: client.on('vital'), signal: termination },
    namespace,
    OBJECT_NAME,
  );
  const managers: ManagerSwitch = new ManagerSwitch(connection, {
    counted,
    ownNamespace: namespace,
    events: new EventRecorder(connection),
    settings: () => settings.current,
    isLeader: () => election.isLeader(),
    validatingWebhooks: () => certificates.bundles.entriesOf(VALIDATING_WEBHOOKS),
  });
  settings.onChange(() => {
    log.level = settings.current.logLevel;
    managers.followSettings();
  });
  registerProcessMetrics(registry, election, certificates);

  const obstacles = (): string[] =>
    termination.aborted
      ? ['shutting down']
      : [...managers.obstacles(), ...(certificates.obstacle ? [certificates.obstacle] : [])];
  const registries = (): Metrics[] => (managers.active ? [registry, managers.active.metrics] : [registry]);
  const health = http.createServer(healthApp(obstacles, () => managers.notes(), registries));
  await listen(listener.server, options.port, bindAddress, '--port');
  await listen(health, options.healthPort, bindAddress, '--health-port');
  log.info({ version: VERSION, port: options.port, healthPort: options.healthPort }, 'listening');

  const campaign = election.run((step) => counted('lease', step));
  if (!termination.aborted) await once(termination, 'abort');
  log.info('shutting down');
  await Promise.all([campaign, listener.drain()]);
  stopper.abort();
  health.close();
}
