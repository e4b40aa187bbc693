import fs from 'node:fs';
import type { Logger } from 'pino';
import type { ClientConfig } from '../kube/kubeconfig.js';
import { pause } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { repeat } from '../runtime/repeat.js';
import { Wakeup } from '../runtime/wakeup.js';
import { ApiServers } from './api-servers.js';
import { CheckpointController, type Policy } from './controller.js';
import { namesIn } from './disk.js';
import { EarlyRestarts, type RestartLimits } from './early-restarts.js';
import { Lock } from './lock.js';
import { agentRegistry, serveMetrics } from './metrics.js';
import type { NodePod, RawPod } from './pod.js';
import { Reporter } from './reporter.js';
import { Session } from './session.js';
import { STANDBY, StaticPods } from './static-pods.js';
import { Store } from './store.js';
import { AgentTrail, isBeingUninstalled } from './uninstall.js';

/** The DaemonSet's pod, which has credentials and does all the work while it runs. */
export interface LiveRole {
  config: ClientConfig;
  node: string;
  standby?: RawPod;
  /** Whether to use the addresses that API servers advertise, when the configured one is silent. */
  learnsAddresses: boolean;
  metrics?: { port: number; host?: string };
}

export interface AgentOptions extends Policy {
  stateFolder: string;
  manifestsFolder: string;
  restarts?: RestartLimits;
  log: Logger;
  termination: AbortSignal;
}

const RESTARTS_MS = 500;
const BUSY_MS = 1000;
const IDLE_MS = 5000;
const UPKEEP_MS = 300_000;
const GIVE_WAY_MS = 5000;
const JUST_NOW_MS = 60_000;

/** What the two roles share: the node's folders, and the lock that says whose they are. */
class Workspace {
  readonly staticPods: StaticPods;
  readonly apiServers: ApiServers;
  readonly lock: Lock;
  readonly reporter: Reporter;
  readonly wakeup = new Wakeup();
  private readonly store: Store;
  controller?: CheckpointController;
  private wasApiUp?: boolean;

  constructor(
    private readonly options: AgentOptions,
    config?: ClientConfig,
  ) {
    const { stateFolder, manifestsFolder, procFolder, log, clock } = options;
    for (const folder of [stateFolder, manifestsFolder, procFolder]) {
      if (!fs.statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`${folder} is not a folder`);
    }
    this.store = new Store(stateFolder);
    this.staticPods = new StaticPods(manifestsFolder);
    this.apiServers = new ApiServers(stateFolder, config);
    this.lock = new Lock(stateFolder, config !== undefined, clock);
    this.reporter = new Reporter(log);
  }

  /** The controller, if this process may work now. It is new whenever another may have worked in between. */
  async takeCharge(): Promise<CheckpointController | undefined> {
    if (this.controller && this.lock.isHeld) return this.controller;
    if (!(await this.lock.tryToTake())) return undefined;
    this.options.log.info("in charge of this node's checkpoints");
    try {
      this.apiServers.load();
    } catch (error) {
      this.options.log.warn({ error: messageOf(error) }, 'the saved addresses of the API are damaged');
    }
    return (this.controller = new CheckpointController(this.store, this.staticPods, this.reporter, this.options));
  }

  async probe(): Promise<string | undefined> {
    const server = await this.apiServers.answering();
    if (this.wasApiUp !== !!server) this.options.log.info({ server }, `the API is ${server ? '' : 'un'}reachable`);
    this.wasApiUp = !!server;
    return server;
  }

  /** The step says whether all is well, in which case the next can wait. */
  run(step: () => Promise<boolean>, pods = (): NodePod[] => []): Promise<void> {
    const { termination: signal, log, clock, restarts: limits } = this.options;
    if (limits) {
      const restarts = new EarlyRestarts(limits, this.options);
      void repeat({ task: 'early restarts', intervalMs: RESTARTS_MS, signal, log, clock }, async () => {
        if (this.lock.isHeld) await restarts.pass(pods());
      });
    }
    return repeat({ task: 'checkpoints', intervalMs: 50, signal, log, clock }, async () => {
      await this.wakeup.wait(clock, (await step()) ? IDLE_MS : BUSY_MS, signal);
    });
  }

  /** The standby goes last, so that it can finish the job if this is cut short. */
  eraseEverything(): void {
    this.staticPods.removeCopies();
    this.store.removeAll();
    this.apiServers.erase();
    this.staticPods.remove(STANDBY);
    this.lock.release();
    this.options.log.info('uninstalled: removed every checkpoint and the standby');
  }
}

export async function runLiveAgent(options: AgentOptions, role: LiveRole): Promise<void> {
  const { log, clock } = options;
  const workspace = new Workspace(options, role.config);
  let current: { server: string; session: Session; upkeepAt: number } | undefined;

  const registry = agentRegistry(() => workspace.controller);
  if (role.metrics) serveMetrics(role.metrics, registry, log);

  const connect = async (server: string): Promise<Session> => {
    if (current?.server !== server) {
      current?.session.close();
      const config = workspace.apiServers.configFor(server);
      const session = new Session(config, role.node, options, () => workspace.wakeup.ring());
      current = { server, session, upkeepAt: 0 };
    }
    if (clock.now() >= current.upkeepAt) {
      const advertised = role.learnsAddresses ? await current.session.advertisedServers().catch(() => undefined) : [];
      current.upkeepAt = clock.now() + (advertised ? UPKEEP_MS : IDLE_MS);
      workspace.apiServers.remember(advertised ?? [], await current.session.witness().catch(() => undefined));
    }
    return current.session;
  };

  await workspace.run(
    async () => {
      const controller = await workspace.takeCharge();
      if (!controller) return false;
      const server = await workspace.probe();
      const session = server ? await connect(server) : undefined;
      workspace.reporter.events = session?.events;
      await controller.pass(!!server, session, workspace.apiServers.hasBadCertificate);
      if (role.standby && workspace.staticPods.put(STANDBY, role.standby)) log.info('wrote the standby');
      return !!server && !controller.isBusy;
    },
    () => [...(current?.session.pods().values() ?? [])].flat(),
  );

  const session = current?.session;
  // An active copy may be the API server. The standby is slower to conclude, and surer.
  if (session && workspace.lock.isHeld && workspace.staticPods.copies().size === 0) {
    const isUninstalled = await isBeingUninstalled(
      {
        wasJustAuthorised: session.wasAuthorisedWithin(JUST_NOW_MS),
        accessCodes: () => session.accessCodes(),
        isWitnessGone: () => workspace.apiServers.isWitnessGone(clock.wallTime()),
        hasSuccessor: () => workspace.lock.wasAskedForWithin(GIVE_WAY_MS),
      },
      clock,
    );
    if (isUninstalled) workspace.eraseEverything();
  }
  workspace.lock.release();
}

/** The static pod, which starts and stops copies while the DaemonSet in that namespace has no live agent here. */
export async function runStandby(options: AgentOptions, agentNamespace: string): Promise<void> {
  const { clock } = options;
  const workspace = new Workspace(options);
  const trail = new AgentTrail(agentNamespace);
  let abandonedAt: number | undefined;

  // They serve only to notice an uninstall, so a wrong path must not keep the copies from starting.
  const podLogs = (): string[] => {
    try {
      return namesIn(options.podLogsFolder);
    } catch (error) {
      workspace.reporter.warn({ uid: STANDBY }, 'CheckpointFailed', `cannot list the pod logs: ${messageOf(error)}`);
      return [];
    }
  };

  await workspace.run(async () => {
    const hasTrailEnded = trail.hasEnded(podLogs());
    if (workspace.lock.wasAskedForWithin(GIVE_WAY_MS)) {
      workspace.lock.release();
      await pause(clock, GIVE_WAY_MS, options.termination);
    }
    // Without its manifest this pod is on its way out, and must leave nothing new behind.
    const controller = workspace.staticPods.has(STANDBY) ? await workspace.takeCharge() : undefined;
    const isApiUp = !!controller && !!(await workspace.probe());
    await controller?.pass(isApiUp, undefined, workspace.apiServers.hasBadCertificate);
    const isGone = isApiUp && hasTrailEnded && (await workspace.apiServers.isWitnessGone(clock.wallTime()));
    abandonedAt = isGone ? (abandonedAt ?? clock.now()) : undefined;
    if (abandonedAt !== undefined && clock.now() - abandonedAt >= options.graceMs) workspace.eraseEverything();
    return !controller;
  });
  workspace.lock.release();
}
