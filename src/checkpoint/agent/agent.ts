import fs from 'node:fs';
import type { KubeConfig } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { pause } from '../../runtime/clock.js';
import { messageOf } from '../../runtime/errors.js';
import { repeat } from '../../runtime/repeat.js';
import { Wakeup } from '../../runtime/wakeup.js';
import { namesIn } from './disk.js';
import { Keeper, type Policy } from './keeper.js';
import { Lock } from './lock.js';
import type { RawPod } from './pod.js';
import { Reporter } from './reporter.js';
import { Routes } from './routes.js';
import { Session } from './session.js';
import { STANDBY, StaticPods } from './static-pods.js';
import { Store } from './store.js';
import { AgentTrail, isBeingUninstalled } from './uninstall.js';

/** The DaemonSet's pod, which has credentials and does all the work while it runs. */
export interface LiveRole {
  config: KubeConfig;
  node: string;
  standby?: RawPod;
  /** Whether to use the addresses that API servers advertise, when the configured one is silent. */
  learnsAddresses: boolean;
}

/** The static pod, which starts and stops copies while there is no live agent. */
export interface StandbyRole {
  agentNamespace: string;
  podLogsFolder: string;
}

export interface AgentOptions extends Policy {
  stateFolder: string;
  manifestsFolder: string;
  log: Logger;
  termination: AbortSignal;
}

const BUSY_MS = 1000;
const IDLE_MS = 5000;
const UPKEEP_MS = 300_000;
const GIVE_WAY_MS = 5000;
const JUST_NOW_MS = 60_000;

/** What the two roles share: the node's folders, and the lock that says whose they are. */
class Post {
  readonly staticPods: StaticPods;
  readonly routes: Routes;
  readonly lock: Lock;
  readonly reporter: Reporter;
  readonly wakeup = new Wakeup();
  private readonly store: Store;
  private keeper?: Keeper;
  private wasApiUp?: boolean;

  constructor(
    private readonly options: AgentOptions,
    config?: KubeConfig,
  ) {
    const { stateFolder, manifestsFolder, procFolder, log } = options;
    for (const folder of [stateFolder, manifestsFolder, procFolder]) {
      if (!fs.statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`${folder} is not a folder`);
    }
    this.store = new Store(stateFolder);
    this.staticPods = new StaticPods(manifestsFolder);
    this.routes = new Routes(stateFolder, config);
    this.lock = new Lock(stateFolder, config !== undefined);
    this.reporter = new Reporter(log);
  }

  /** The keeper, if this process may work now. It is new whenever another may have worked in between. */
  async takeCharge(): Promise<Keeper | undefined> {
    if (this.keeper && this.lock.isHeld) return this.keeper;
    if (!(await this.lock.tryToTake())) return undefined;
    this.options.log.info("in charge of this node's checkpoints");
    try {
      this.routes.load();
    } catch (error) {
      this.options.log.warn({ error: messageOf(error) }, 'the saved addresses of the API are damaged');
    }
    return (this.keeper = new Keeper(this.store, this.staticPods, this.reporter, this.options));
  }

  async probe(): Promise<string | undefined> {
    const server = await this.routes.answering();
    if (this.wasApiUp !== !!server) this.options.log.info({ server }, `the API is ${server ? '' : 'un'}reachable`);
    this.wasApiUp = !!server;
    return server;
  }

  /** The step says whether all is well, in which case the next can wait. */
  run(step: () => Promise<boolean>): Promise<void> {
    const { termination: signal, log } = this.options;
    return repeat({ task: 'checkpoints', intervalMs: 50, signal, log }, async () => {
      await this.wakeup.wait((await step()) ? IDLE_MS : BUSY_MS, signal);
    });
  }

  /** The standby goes last, so that it can finish the job if this is cut short. */
  eraseEverything(): void {
    this.staticPods.removeCopies();
    this.store.removeAll();
    this.routes.erase();
    this.staticPods.remove(STANDBY);
    this.lock.release();
    this.options.log.info('uninstalled: removed every checkpoint and the standby');
  }
}

export async function runLiveAgent(options: AgentOptions, role: LiveRole): Promise<void> {
  const { log, namespaces } = options;
  const post = new Post(options, role.config);
  let current: { server: string; session: Session; upkeepAt: number } | undefined;

  const connect = async (server: string): Promise<Session> => {
    if (current?.server !== server) {
      current?.session.close();
      const scope = { node: role.node, namespaces };
      const session = new Session(post.routes.configFor(server), scope, log, () => post.wakeup.ring());
      current = { server, session, upkeepAt: 0 };
    }
    if (performance.now() >= current.upkeepAt) {
      const advertised = role.learnsAddresses ? await current.session.advertisedServers().catch(() => undefined) : [];
      current.upkeepAt = performance.now() + (advertised ? UPKEEP_MS : IDLE_MS);
      post.routes.remember(advertised ?? []);
    }
    return current.session;
  };

  await post.run(async () => {
    const keeper = await post.takeCharge();
    if (!keeper) return false;
    const server = await post.probe();
    const session = server ? await connect(server) : undefined;
    post.reporter.events = session?.events;
    await keeper.pass(!!server, session);
    if (role.standby && post.staticPods.put(STANDBY, role.standby)) log.info('wrote the standby');
    return !!server && !keeper.hasActiveCopies;
  });

  const session = current?.session;
  // An active copy may be the API server. The standby is slower to conclude, and surer.
  if (session && post.lock.isHeld && post.staticPods.copies().size === 0) {
    const isUninstalled = await isBeingUninstalled({
      wasJustAuthorised: session.wasAuthorisedWithin(JUST_NOW_MS),
      accessCodes: () => session.accessCodes(),
      hasSuccessor: () => post.lock.wasAskedForWithin(GIVE_WAY_MS),
    });
    if (isUninstalled) post.eraseEverything();
  }
  post.lock.release();
}

export async function runStandby(options: AgentOptions, role: StandbyRole): Promise<void> {
  const post = new Post(options);
  const trail = new AgentTrail(role.agentNamespace);
  let abandonedAt: number | undefined;

  // They serve only to notice an uninstall, so a wrong path must not keep the copies from starting.
  const podLogs = (): string[] => {
    try {
      return namesIn(role.podLogsFolder);
    } catch (error) {
      post.reporter.warn({ uid: STANDBY }, 'CheckpointFailed', `cannot list the pod logs: ${messageOf(error)}`);
      return [];
    }
  };

  await post.run(async () => {
    const hasTrailEnded = trail.hasEnded(podLogs());
    if (post.lock.wasAskedForWithin(GIVE_WAY_MS)) {
      post.lock.release();
      await pause(GIVE_WAY_MS, options.termination);
    }
    // Without its manifest this pod is on its way out, and must leave nothing new behind.
    const keeper = post.staticPods.has(STANDBY) ? await post.takeCharge() : undefined;
    const isApiUp = !!keeper && !!(await post.probe());
    await keeper?.pass(isApiUp);
    abandonedAt = isApiUp && hasTrailEnded ? (abandonedAt ?? performance.now()) : undefined;
    if (abandonedAt !== undefined && performance.now() - abandonedAt >= options.graceMs) post.eraseEverything();
    return !keeper;
  });
  post.lock.release();
}
