import { pino } from 'pino';
import { Registry } from 'prom-client';
import { agentRegistry } from '../../dist/agent/metrics.js';
import { systemClock } from '../../dist/runtime/clock.js';
import { Metrics } from '../../dist/runtime/metrics.js';
import { Manager } from '../../dist/server/manager.js';
import { admissionMetrics, controllerCounter } from '../../dist/server/metrics.js';
import { registerProcessMetrics } from '../../dist/server/serve.js';
import { parseSettings } from '../../dist/settings/settings.js';
import { code, table } from './markdown.mjs';
import { foundInSource, requireSame } from './source.mjs';

/** Builds the server with every feature on. Its signal has aborted, so it starts no watch. */
function serverRegistry() {
  const client = { on: () => client };
  const connection = { client, clock: systemClock, log: pino({ enabled: false }), signal: AbortSignal.abort() };
  const settings = parseSettings('');
  const { metrics } = new Manager(connection, { settings: () => settings });
  const own = new Metrics();
  registerProcessMetrics(own);
  admissionMetrics(own);
  controllerCounter(own, systemClock);
  return Registry.merge([metrics, own]);
}

export function metricsPage() {
  const [server, agent] = [serverRegistry(), agentRegistry()].map((registry) =>
    registry
      .getMetricsAsArray()
      .filter(({ name }) => name.startsWith('zonewarden_'))
      .sort((left, right) => (left.name < right.name ? -1 : 1)),
  );
  const names = new Set([...server, ...agent].map(({ name }) => name));
  requireSame('metrics', names, foundInSource(/\bzonewarden_[a-z_]+/g));
  const tableOf = (metrics) =>
    table(
      ['Metric', 'Type', 'Labels', 'Meaning'],
      metrics.map(({ name, type, labelNames, help }) => [code(name), type, labelNames.map(code).join(', '), help]),
    );
  return [
    '# Metrics',
    '## The server',
    "They are at `/metrics` on the health port, beside Node.js's usual ones. Those of a feature that is off are absent.",
    tableOf(server),
    '## The agent',
    tableOf(agent),
  ];
}
