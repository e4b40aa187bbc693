import { randomBytes } from 'node:crypto';
import type { Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { Stopwatches } from '../runtime/stopwatches.js';
import { duration } from '../runtime/text.js';
import { excludesOriginal } from './copy.js';
import { areRivals, decide, type Contender, type Entry, type Limits, type Situation } from './decide.js';
import { readDemand, type Demand } from './demand.js';
import type { Checkpoint, State } from './format.js';
import { hasOutgrownFallback, heirOf, isWanted, stateAfter, inherits } from './lifecycle.js';
import { faultOf, hasRestartedSince } from './pod-logs.js';
import { containerNames, type NodePod, type RawPod } from './pod.js';
import { bootId, runningContainers } from './processes.js';
import type { Reporter, Subject } from './reporter.js';
import { Saver } from './saver.js';
import type { Session } from './session.js';
import type { StaticPods } from './static-pods.js';
import type { Inventory, Store } from './store.js';

export interface Policy extends Limits {
  namespaces: readonly string[];
  markKeys: readonly string[];
  graceMs: number;
  procFolder: string;
  podLogsFolder: string;
  clock: Clock;
}

type PodsByNamespace = ReadonlyMap<string, NodePod[]>;

const HAND_BACK = 'zonewarden.io/hand-back';
const KEPT_SERVING = `it fails for a reason of its own, so a copy keeps serving. Correct its data or roll it back, or annotate it with ${HAND_BACK}=true to try it regardless`;
const LONGEST_PROOF_MS = 30_000;
const DATA_TRIAL_MS = 20_000;
// For the kubelet to read a manifest.
const NOTICE_MS = 2000;
const DEMAND_MS = 2000;
const VERIFY_MS = 10_000;
// A longer gap between passes was a stall, in which the API may have been silent.
const LONGEST_PASS_MS = 10_000;

/** Its UID is its own and not the manifest's hash, so that the kubelet takes a changed manifest for the same pod. */
function manifestOf({ manifest, fallback, state }: Checkpoint, suffix = 'checkpoint'): RawPod {
  const pod = (state.usesFallback && fallback?.manifest) || manifest;
  const name = pod.metadata?.name?.replace(/checkpoint$/, suffix);
  return { ...pod, metadata: { ...pod.metadata, name, uid: randomBytes(16).toString('hex') } };
}

/** Takes each checkpoint through its life: saved, activated, handed back and forgotten. */
export class CheckpointController {
  private readonly saver: Saver;
  private readonly stopwatches: Stopwatches;
  private inventory: Inventory = { sound: new Map(), damaged: new Map() };
  /** Since when each pod has had a copy, on whichever data. */
  private active = new Map<string, number>();
  /** For how long a reachable API has not placed each pod here. */
  private unplacedMs = new Map<string, number>();
  private demands = new Map<string, Demand | undefined>();
  private demandsAt = -Infinity;
  private unprotected = 0;
  private verifiedAt = -Infinity;
  private passedAt = 0;

  constructor(
    private readonly store: Store,
    private readonly staticPods: StaticPods,
    private readonly reporter: Reporter,
    private readonly policy: Policy,
  ) {
    this.saver = new Saver(store, reporter, policy.markKeys, policy.clock);
    this.stopwatches = new Stopwatches(policy.clock);
  }

  /** Whether a copy serves, or may soon have to. */
  get isBusy(): boolean {
    return this.active.size > 0 || [...this.demands.values()].includes('abandoned');
  }

  counts(): { saved: number; active: number; unprotected: number } {
    return { saved: this.inventory.sound.size, active: this.active.size, unprotected: this.unprotected };
  }

  private get proofMs(): number {
    return Math.min(this.policy.graceMs / 10, LONGEST_PROOF_MS);
  }

  /** Only the live agent has a session, and only while the API answers. */
  async pass(isApiUp: boolean, session?: Session, hasBadCertificate = false): Promise<void> {
    if (this.policy.clock.now() - this.verifiedAt > VERIFY_MS) this.verify();
    this.active = new Map([...this.staticPods.copies()].map(([uid, at]) => [uid, this.active.get(uid) ?? at]));
    const pods: PodsByNamespace = session?.pods() ?? new Map();
    const review = (): void =>
      this.eachCheckpoint((checkpoint) => this.review(checkpoint, pods.get(checkpoint.namespace)));
    const { sound } = this.inventory;
    const wanted = [...pods.values()].flatMap((all) =>
      all.filter((pod) => isWanted(pod, this.policy.markKeys, inherits(pod, sound, all))),
    );
    // First too, so that the demand for a pod that has just departed is read in this pass.
    review();
    if (session) {
      await this.saver.saveAll(wanted, this.inventory, session);
      this.unprotected = wanted.filter(({ uid }) => !sound.has(uid)).length;
    }
    await this.readDemands(session);
    review();
    this.moveCopies(isApiUp, pods);
    this.eachCheckpoint((checkpoint) => this.switchData(checkpoint, isApiUp, hasBadCertificate));
    this.stopwatches.dropUnread();
    this.forget(pods, new Set(wanted.map(({ uid }) => uid)));
    this.store.sweep(this.inventory, this.active, (uid, work) => this.isolate({ uid }, work));
  }

  private async readDemands(session: Session | undefined): Promise<void> {
    const departed = [...this.inventory.sound.values()].filter(({ state }) => state.standing === 'departed');
    const isKnown = departed.every(({ uid }) => this.demands.has(uid));
    if (session && isKnown && this.policy.clock.now() - this.demandsAt < DEMAND_MS) return;
    const terms = { proofMs: this.proofMs, now: this.policy.clock.wallTime() };
    const reads = departed.map(
      async (each) => [each.uid, session && (await readDemand(session, each, terms))] as const,
    );
    this.demands = new Map(await Promise.all(reads));
    this.demandsAt = this.policy.clock.now();
  }

  private verify(): void {
    this.inventory = this.store.inventory();
    this.verifiedAt = this.policy.clock.now();
    for (const [uid, damage] of this.inventory.damaged) {
      this.reporter.warn({ uid }, 'CheckpointDamaged', `the checkpoint is damaged and was skipped: ${damage}`);
    }
  }

  /** One checkpoint's trouble must not hold up the others. */
  private isolate(subject: Subject, work: () => void): void {
    try {
      work();
    } catch (error) {
      this.reporter.warn(subject, 'CheckpointFailed', messageOf(error));
    }
  }

  private eachCheckpoint(work: (checkpoint: Checkpoint) => void): void {
    for (const checkpoint of this.inventory.sound.values()) this.isolate(checkpoint, () => work(checkpoint));
  }

  private entryOf(checkpoint: Checkpoint): Contender {
    const entry = (each: Checkpoint): Entry => ({ checkpoint: each, activatedAt: this.active.get(each.uid) });
    const rivals = [...this.inventory.sound.values()].filter((other) => areRivals(checkpoint, other));
    return { ...entry(checkpoint), rivals: rivals.map(entry) };
  }

  private review(checkpoint: Checkpoint, pods: NodePod[] | undefined): void {
    if (!this.policy.namespaces.includes(checkpoint.namespace)) this.update(checkpoint, { standing: 'retired' });
    else if (pods) {
      const entry = this.entryOf(checkpoint);
      const now = this.policy.clock.wallTime();
      const terms = { ...this.policy, now, proofMs: this.proofMs, demand: this.demands.get(checkpoint.uid) };
      const isOver = hasOutgrownFallback(entry, pods, terms);
      this.update(isOver ? { ...checkpoint, fallback: undefined } : checkpoint, {
        ...stateAfter(entry, pods, terms),
        ...(isOver && { usesFallback: undefined, isUntrusted: undefined }),
      });
    }
  }

  private update(checkpoint: Checkpoint, change: Partial<State>): void {
    const state = { ...checkpoint.state, ...change };
    const isSame = checkpoint.fallback === this.inventory.sound.get(checkpoint.uid)?.fallback;
    if (isSame && JSON.stringify(state) === JSON.stringify(checkpoint.state)) return;
    // Memory goes first: on a full disk, a retired checkpoint must still not start.
    this.inventory.sound.set(checkpoint.uid, { ...checkpoint, state });
    this.store.commit({ ...checkpoint, state });
  }

  private moveCopies(isApiUp: boolean, pods: PodsByNamespace): void {
    const apiUpMs = isApiUp ? this.stopwatches.read('api') : undefined;
    if (this.inventory.sound.size === 0 || (isApiUp && !this.isBusy)) return;
    const uids = [...this.inventory.sound.keys(), ...[...pods.values()].flat().map(({ uid }) => uid)];
    const running = runningContainers(this.policy.procFolder, new Set(uids));
    const runs = (uid: string, pod: RawPod): boolean => containerNames(pod).every((n) => running.get(uid)?.has(n));
    const boot = bootId(this.policy.procFolder);
    const now = this.policy.clock.wallTime();
    this.eachCheckpoint((checkpoint) => {
      const { uid, manifest, state } = checkpoint;
      const entry = this.entryOf(checkpoint);
      const heir = heirOf(checkpoint, pods.get(checkpoint.namespace) ?? []);
      const successors = state.standing === 'placed' ? [] : entry.rivals.map((rival) => rival.checkpoint);
      const isRunning =
        (!!heir && runs(heir.uid, heir.raw)) ||
        [checkpoint, ...successors].some((each) => runs(each.uid, each.manifest));
      const runningMs = isRunning ? this.stopwatches.read(`running/${uid}`) : undefined;
      const fault = this.faultOf(checkpoint, heir);
      if (heir && fault === 'own' && this.active.has(uid))
        this.reporter.warn(heir, 'CheckpointKeptServing', KEPT_SERVING);
      // A copy that leaves the replacement no room must not start while that is on its way.
      const isAbandoned =
        state.standing === 'departed' &&
        this.demands.get(uid) === 'abandoned' &&
        (!heir || (fault === 'own' && !excludesOriginal(manifest)));
      const strandedMs = isRunning || (isApiUp && !isAbandoned) ? undefined : this.stopwatches.read(`stranded/${uid}`);
      this.take({ ...entry, now, boot, heir: heir?.raw, fault, apiUpMs, runningMs, strandedMs });
    });
  }

  /** The old data may have expired, or the fault be elsewhere, so a copy that keeps failing tries both in turn. */
  private switchData(checkpoint: Checkpoint, isApiUp: boolean, hasBadCertificate: boolean): void {
    const { uid, fallback, state } = checkpoint;
    const since = this.active.get(uid);
    if (since === undefined) return;
    const copy = this.staticPods.read(uid);
    if (copy.spec?.activeDeadlineSeconds === 1) {
      // Until it has reached the API, the kubelet keeps the name of a pod that has stopped.
      if (this.stop(uid)) this.staticPods.put(uid, manifestOf(checkpoint, `copy-${randomBytes(2).toString('hex')}`));
    } else if (state.isUntrusted && !(fallback && state.usesFallback) && isApiUp) {
      // A copy tries a correction first, since nothing could stop an original that stayed up on a second mistake.
      if (this.hasOlderCopy(checkpoint)) this.stop(uid);
      else this.update(checkpoint, { isUntrusted: undefined });
    } else if (fallback && this.stopwatches.read(`trial/${uid}`) >= DATA_TRIAL_MS) {
      const isCrashing =
        hasRestartedSince(this.policy.podLogsFolder, copy, since) &&
        !containerNames(copy).every((name) => this.runningIn(copy)?.has(name));
      if (!hasBadCertificate && !isCrashing) return;
      const message = `the copy failed, and gets the ${state.usesFallback ? 'newest' : 'last good'} data`;
      this.reporter.warn(checkpoint, 'CheckpointFellBack', message);
      this.stop(uid);
      const isUntrusted = state.isUntrusted || hasBadCertificate;
      this.update(checkpoint, { usesFallback: !state.usesFallback, isUntrusted });
    }
  }

  /**
   * Says whether the copy has stopped. A kubelet that has not reached the API since its start leaves a pod running when
   * its manifest goes, but it does end one that is past its deadline.
   */
  private stop(uid: string): boolean {
    const { spec = { containers: [] }, ...copy } = this.staticPods.read(uid);
    this.staticPods.put(uid, { ...copy, spec: { ...spec, activeDeadlineSeconds: 1 } });
    return this.stopwatches.read(`stop/${uid}`) >= NOTICE_MS && !this.runningIn(copy);
  }

  private runningIn({ metadata: { uid = '' } = {} }: RawPod): Set<string> | undefined {
    return runningContainers(this.policy.procFolder, new Set([uid])).get(uid);
  }

  private hasOlderCopy({ uid, manifest }: Checkpoint): boolean {
    return this.active.has(uid) && JSON.stringify(this.staticPods.read(uid).spec) !== JSON.stringify(manifest.spec);
  }

  /** A replacement, or an original with newer data than the copy's, must show that the copy is all that stops it. */
  private faultOf(checkpoint: Checkpoint, heir: NodePod | undefined): Situation['fault'] {
    if (heir?.raw.metadata?.annotations?.[HAND_BACK] === 'true') return undefined;
    if (checkpoint.state.isUntrusted) return 'own';
    const isUntried = heir && (heir.uid !== checkpoint.uid || this.hasOlderCopy(checkpoint));
    return isUntried ? faultOf(this.policy.podLogsFolder, heir.raw) : undefined;
  }

  private take(situation: Situation): void {
    const { checkpoint, now, boot } = situation;
    const step = decide(situation, this.policy);
    if (step === 'activate') this.activate(situation);
    if (step === 'handBack') {
      this.reporter.tell(checkpoint, 'CheckpointHandedBack', 'stopped the static copy that stood in for this pod');
      this.deactivate(checkpoint.uid);
      this.update(checkpoint, { boot, handedBackAt: now });
    }
    if (step === 'expire' && this.stop(checkpoint.uid)) this.deactivate(checkpoint.uid);
    if (step === 'expire' || step === 'refuseAsTooOld') {
      const message = `the checkpoint may not start: it is older than ${duration(this.policy.maxAgeMs)}`;
      this.reporter.warn(checkpoint, 'CheckpointTooOld', message);
    }
  }

  private activate({ checkpoint, boot, now, apiUpMs }: Situation): void {
    const { uid, state } = checkpoint;
    // Throws if it was damaged since it was last verified.
    if (!this.store.read(uid)) return;
    this.staticPods.put(uid, manifestOf(checkpoint));
    this.active.set(uid, now);
    const cause = apiUpMs === undefined ? 'the pod and the API are both down' : 'no replacement has come up';
    this.reporter.tell(checkpoint, 'CheckpointActivated', `started a static copy: ${cause}`);
    const hasFailed = state.handedBackAt !== undefined && state.boot === boot;
    const failedHandBacks = state.failedHandBacks + (hasFailed ? 1 : 0);
    this.update(checkpoint, { boot, handedBackAt: undefined, failedHandBacks });
  }

  private deactivate(uid: string): void {
    this.staticPods.remove(uid);
    this.active.delete(uid);
  }

  /** The grace period runs only while the API says that the pod is not wanted here. Silence stops the clock. */
  private forget(pods: PodsByNamespace, wanted: ReadonlySet<string>): void {
    const { sound, damaged } = this.inventory;
    const { namespaces, graceMs } = this.policy;
    const elapsedMs = Math.min(this.policy.clock.now() - this.passedAt, LONGEST_PASS_MS);
    this.passedAt = this.policy.clock.now();
    const earlier = this.unplacedMs;
    this.unplacedMs = new Map();
    for (const uid of new Set([...sound.keys(), ...damaged.keys(), ...this.active.keys()])) {
      if (wanted.has(uid) || this.isLastGood(sound.get(uid), pods)) continue;
      const namespace = sound.get(uid)?.namespace ?? '';
      // Of a damaged checkpoint we know only the UID, so every namespace must have answered.
      const isKnown = namespaces.includes(namespace) ? pods.has(namespace) : namespaces.every((each) => pods.has(each));
      const before = earlier.get(uid);
      if (!isKnown) {
        if (before !== undefined) this.unplacedMs.set(uid, before);
        continue;
      }
      const unplacedMs = before === undefined ? 0 : before + elapsedMs;
      this.unplacedMs.set(uid, unplacedMs);
      if (unplacedMs >= graceMs) this.isolate({ uid }, () => this.remove(uid));
    }
  }

  /** It is kept, however long that takes, until a successor has proved itself or none is wanted. */
  private isLastGood(checkpoint: Checkpoint | undefined, pods: PodsByNamespace): boolean {
    if (checkpoint?.state.standing !== 'departed') return false;
    const { uid, namespace } = checkpoint;
    return this.active.has(uid) || !!this.demands.get(uid) || !!heirOf(checkpoint, pods.get(namespace) ?? []);
  }

  private remove(uid: string): void {
    this.deactivate(uid);
    this.store.remove(uid);
    this.reporter.tell({ uid }, 'CheckpointForgotten', 'removed the checkpoint: its pod is not wanted on this node');
    this.inventory.sound.delete(uid);
    this.inventory.damaged.delete(uid);
  }
}
