// The rules as the manual gives them, worked out from the ground truth. Nothing here comes from `src`.
import { WINDOW_STARTS, ZONES, type PolicyFeatures } from './features.js';
import { isReady, type App, type Node, type Pod, type World } from './world.js';

export type Way = 'evict' | 'delete';
type Objection = `${'budget' | 'policy' | 'other'} ${string}`;

/** What the rules must remember of one workload. Its parts are replaced, never changed, so a copy is cheap. */
interface Memory {
  app: App;
  ready: Pod[];
  /** Places whose pod was evicted while Ready, and is not back. */
  drained: number[];
  /** By zone: the pods that its live opening covers. */
  openings: Record<string, Pod[]>;
  /** Zones that have been disrupted, until they are whole and the check passes. */
  held: string[];
  isPassing: boolean;
  /** Whether the copies have been sampled since a pod last returned. */
  isLocated?: boolean;
}

const zoneOf = (pod: Pod) => pod.node.zone;
const found = (rules: Record<Objection, unknown>) => Object.keys(rules).filter((rule) => rules[rule]) as Objection[];
const share = (value: number | string, of: number) =>
  typeof value === 'number' ? value : Math.ceil((of * Number.parseInt(value)) / 100);

function floorOf({ kind, budget, places }: App, pods = places.length) {
  const { minAvailable = kind === 'StatefulSet' ? 'Majority' : 1 } = budget;
  return minAvailable === 'Majority' ? Math.floor(pods / 2) + 1 : share(minAvailable, pods);
}

/** The zone of each wanted pod that is not among these. */
function missing({ places }: App, pods: Pod[]) {
  return places.filter((_, place) => !pods.some((pod) => pod.place === place));
}

/** Ends the openings and the holds whose time is over. */
function tidied(memory: Memory): Memory {
  const { app, ready, isPassing } = memory;
  const drained = memory.drained.filter((place) => !ready.some((pod) => pod.place === place));
  // The pod that began an opening has gone, so a check that is not passing keeps it live.
  const isLive = (zone: string) => !isPassing || drained.some((place) => app.places[place] === zone);
  const openings = Object.fromEntries(Object.entries(memory.openings).filter(([zone]) => isLive(zone)));
  return {
    ...memory,
    drained,
    openings,
    held: [...new Set([...missing(app, ready), ...(isPassing ? [] : memory.held)])],
  };
}

export class Oracle {
  private readonly memories = new Map<string, Memory>();

  constructor(private readonly world: World) {
    for (const app of world.apps) {
      const memory = { app, ready: app.pods.filter(isReady), drained: [], openings: {}, held: [] };
      this.memories.set(app.namespace, { ...memory, isPassing: !app.budget?.hasCheck });
    }
  }

  /** Call it after each change to the world. */
  observe() {
    this.update(({ app, ready, isPassing, isLocated }) => {
      const now = app.pods.filter(isReady);
      const isSame = ready.length === now.length && ready.every((pod) => now.includes(pod));
      const hasReturned = now.some((pod) => !ready.includes(pod));
      return {
        ready: now,
        isPassing: isPassing && (isSame || !app.budget?.hasCheck),
        isLocated: isLocated && !hasReturned,
      };
    });
  }

  noteSamples() {
    this.update(({ app }) => ({ isPassing: app.isHealthy || !app.budget?.hasCheck, isLocated: true }));
  }

  forgetSamples() {
    this.update(({ app }) => ({ isPassing: !app.budget?.hasCheck, isLocated: false }));
  }

  /** Call it before the pod leaves. */
  noteApproval(pod: Pod) {
    this.memories.set(pod.namespace, this.without(pod, this.memories.get(pod.namespace)));
  }

  /** Everything that stands in the pod's way. */
  objections(pod: Pod, way: Way = 'evict', memory = this.memories.get(pod.namespace), asEnforced = false) {
    if (!isReady(pod)) return [];
    const { app, ready, isPassing } = memory;
    const override = this.overrideOf(pod);
    const isReplaced = !override && this.isSpare(pod, memory);
    const isReplacedFirst = app.budget?.replaceFirst && !override && (isReplaced || !this.world.isStuck(pod));
    // A replacement that has started is past its windows.
    const isStarted = isReplacedFirst && pod.isLetOut;
    const byPolicies = this.policiesOver(app)
      .flatMap((policy) => (override === 'node' ? [] : this.byPolicy(policy, pod, memory)))
      .filter((rule) => !isStarted || ['policy frozen', 'policy onlyZones'].includes(rule));
    const isExempt = !app.budget || (app.budget.warns && !asEnforced) || override || isStarted;
    const byBudget = (isExempt ? [] : this.byBudget(pod, memory)).filter(
      (rule) => !isReplacedFirst || ['budget window', 'budget check'].includes(rule),
    );
    // Only an approval that the ordinary rule would give lets a pod out of its backstop.
    const isWarned = app.budget?.warns && !override && this.byBudget(pod, memory)[0];
    const builtInRoom = app.builtInRoom ?? ((isStarted || isWarned) && app.budget.backstop ? 1 : Infinity);
    const others = found({
      'other builtIn': way === 'evict' && ready.length <= app.places.length - builtInRoom,
      'other replacement': isReplacedFirst && !isReplaced,
      'budget check': isReplaced && !isPassing,
      'budget floor':
        isReplaced &&
        ready.length <= Math.min(app.places.length, floorOf(app, ready.length + missing(app, ready).length)),
    });
    return [...byPolicies, ...byBudget, ...others];
  }

  /** Whether a budget or a policy refuses the pod. */
  isHeld(pod: Pod) {
    return this.objections(pod).some((rule) => !rule.startsWith('other'));
  }

  /** How many of the zone's pods could be evicted one after another, in the best order. */
  allowed(app: App, zone: string, memory = this.memories.get(app.namespace)): number {
    const free = memory.ready.filter((pod) => zoneOf(pod) === zone && !this.objections(pod, 'evict', memory, true)[0]);
    return Math.max(0, ...free.map((pod) => 1 + this.allowed(app, zone, this.without(pod, memory))));
  }

  /** Gives nothing where the manual leaves it open, which is when a budget has no Ready pod there. */
  holdsCordon(zone: string) {
    const answers = [...this.memories.values()].map(({ app, ready }) => {
      const waived = missing(app, ready).includes(zone) ? ['budget limit', 'budget floor', 'budget copies'] : [];
      const residents = ready.filter((pod) => zoneOf(pod) === zone);
      if (residents.length === 0) return undefined;
      const isRefused = (pod: Pod, by: string) =>
        this.objections(pod).some((rule) => rule.startsWith(by) && !waived.includes(rule));
      // An override, or a replacement that has started, opens the zone for no other pod.
      const judged = residents.filter((pod) => !this.overrideOf(pod) && !pod.isLetOut);
      if (residents.some((pod) => isRefused(pod, 'policy'))) return true;
      return judged[0] && judged.every((pod) => isRefused(pod, 'budget'));
    });
    return answers.includes(true) || (answers.includes(undefined) ? undefined : false);
  }

  /** Whether a drain with a command must leave an empty node alone. */
  holdsEmptyNode({ zone }: Node) {
    return this.world.policies.some(
      ({ warns, onlyNamespace, frozen, onlyZones = ZONES, hasWindows }) =>
        !warns && !onlyNamespace && (frozen || !onlyZones.includes(zone) || (hasWindows && this.isClosed('policy'))),
    );
  }

  /** Whether only an opening lets the pod past a closed window or a check. */
  isCarriedOn(pod: Pod) {
    const memory = this.memories.get(pod.namespace);
    return this.objections(pod, 'delete', { ...memory, openings: {} }).length > 0;
  }

  overrideOf({ node, overrideUntil }: Pod) {
    const now = this.world.clock.wallTime();
    if (node.isTainted || node.overrideUntil > now) return 'node';
    return overrideUntil > now ? 'pod' : undefined;
  }

  private byBudget(pod: Pod, { app, ready, openings, held, isPassing, isLocated }: Memory) {
    const zone = zoneOf(pod);
    const isCovered = openings[zone]?.includes(pod);
    const isTrusted = (each: Pod) => isPassing || (openings[zoneOf(each)]?.includes(each) ?? true);
    const down = missing(
      app,
      ready.filter((each) => each !== pod && isTrusted(each)),
    );
    const staying = ready.filter((each) => each !== pod && isTrusted(each));
    const peers = staying.filter(({ place }) => app.streams[place] === app.streams[pod.place]);
    return found({
      'budget copies': app.budget.hasCopies && (isLocated ? peers.length < 2 : down.length > 1),
      'budget window': app.budget.hasWindows && this.isClosed('budget') && !isCovered,
      'budget check': !isPassing && !isCovered,
      'budget otherZone': held.some((other) => other !== zone),
      'budget limit': down.filter((each) => each === zone).length > share(app.budget.maxUnavailable, app.podsPerZone),
      'budget floor': app.places.length - down.length < floorOf(app),
    });
  }

  private byPolicy(policy: PolicyFeatures, pod: Pod, { app, openings }: Memory) {
    const zone = zoneOf(pod);
    const lost = [...this.memories.values()]
      .filter((other) => other.app.budget?.warns === false && this.policiesOver(other.app).includes(policy))
      .flatMap(({ held }) => held);
    return found({
      'policy frozen': policy.frozen,
      'policy onlyZones': policy.onlyZones?.includes(zone) === false,
      'policy window': policy.hasWindows && this.isClosed('policy') && !openings[zone]?.includes(pod),
      'policy sameZone': policy.sameZone && app.budget && lost.some((other) => other !== zone),
    });
  }

  /** The memory once this pod has been approved and has left. */
  private without(pod: Pod, memory: Memory) {
    if (!isReady(pod)) return memory;
    const { app, ready, drained, openings } = memory;
    const zone = zoneOf(pod);
    const override = this.overrideOf(pod);
    // With no budget, a pod's annotation has nothing to pass.
    const isOrdinary = app.budget
      ? !override && !this.isSpare(pod, memory) && !this.byBudget(pod, memory)[0]
      : override !== 'node';
    const begins = isOrdinary && !openings[zone]?.includes(pod);
    const covered = app.pods.filter(
      (each) => zoneOf(each) === zone && (ready.includes(each) || each.state === 'crashed'),
    );
    return tidied({
      ...memory,
      ready: ready.filter((each) => each !== pod),
      drained: [...drained, pod.place],
      openings: begins ? { ...openings, [zone]: covered } : openings,
      isPassing: !app.budget?.hasCheck,
    });
  }

  private isSpare(pod: Pod, { ready }: Memory) {
    return pod.isLetOut && ready.some((each) => each.place === pod.place && each !== pod);
  }

  private policiesOver({ namespace }: App) {
    return this.world.policies.filter(({ warns, onlyNamespace = namespace }) => !warns && onlyNamespace === namespace);
  }

  private isClosed(whose: keyof typeof WINDOW_STARTS) {
    return (new Date(this.world.clock.wallTime()).getUTCMinutes() - WINDOW_STARTS[whose] + 60) % 60 >= 30;
  }

  private update(change: (memory: Memory) => Partial<Memory>) {
    for (const [namespace, memory] of this.memories)
      this.memories.set(namespace, tidied({ ...memory, ...change(memory) }));
  }
}
