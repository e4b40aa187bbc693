// Whether the workloads that lost pods have them back. This is what keeps pods with no budget to a zone at a time.
import { isBeingReplaced } from '../budget/index.js';
import { entryOf, groupBy } from '../runtime/maps.js';
import { listSome, naturally } from '../runtime/text.js';
import { isAvailable } from '../topology/availability.js';
import { Fleets, type Fleet } from '../topology/fleet.js';
import { isFinished, isLeaving, type Pod } from '../topology/pod.js';
import { nameOf } from './pods.js';
import type { Awaited } from './progress.js';
import type { Wait } from './report.js';
import type { DrainView } from './view.js';

/** How long to wait for a pod that may never come: one that was not Ready before, or that no owner promises. */
export const PATIENCE_MS = 30_000;

const NEVER_AWAITED = new Set(['Job', 'DaemonSet', 'Node']);

/** Whether a drain waits for another pod to take this one's place. */
export function isReplaced(pod: Pod): boolean {
  return pod.owner !== undefined && !NEVER_AWAITED.has(pod.owner.kind) && !isFinished(pod);
}

/** Finds each owner's pods in the view as it stands, and has the sizes that it lacks read. */
export function fleetsIn({ topology, state }: DrainView): (member: Pick<Pod, 'namespace' | 'owner'>) => Fleet {
  state.scales.dropOld();
  const byNamespace = new Map<string, Fleets>();
  return ({ namespace, owner }) => {
    const fleets = entryOf(byNamespace, namespace, () => new Fleets(topology, state.scales, namespace));
    const fleet = fleets.of(owner);
    if (fleet.kind === 'unknown') void state.scales.lookUp(namespace, fleets.scaled);
    return fleet;
  };
}

function isStarting(pod: Pod): boolean {
  return !pod.ready && !isLeaving(pod);
}

/** How many Ready pods the workload must have before the next zone begins. */
export function neededOf({ ready, unready }: Awaited, fleet: Fleet, isPatient: boolean): number {
  if (fleet.kind === 'unknown' && fleet.cause === 'absent') return 0;
  // A workload that had no Ready pod has nothing to lose.
  const before = isPatient && ready > 0 ? ready + unready : ready;
  if ('wanted' in fleet) return Math.min(before, fleet.wanted);
  const isUndecided = fleet.kind === 'unknown' && fleet.cause === 'pending';
  return isPatient || isUndecided || fleet.pods.some(isStarting) ? before : 0;
}

export class AwaitedWorkloads {
  private readonly awaited = new Map<string, Awaited>();

  constructor(
    private readonly view: DrainView,
    inherited: readonly Awaited[],
  ) {
    for (const entry of inherited) this.add(entry);
  }

  /** Call it before the pods are evicted. Gives, for each of them, the workload to wait for. */
  expectLossOf(pods: readonly Pod[]): Map<Pod, Awaited> {
    const fleetOf = fleetsIn(this.view);
    const workloads = new Map<Pod, Awaited>();
    for (const [{ owner, pods: all }, lost] of groupBy(pods.filter(isReplaced), fleetOf)) {
      if (!owner || !lost[0]) continue;
      const counts = { ready: this.available(all), unready: lost.length - this.available(lost) };
      const entry = this.add({ namespace: lost[0].namespace, owner, ...counts });
      for (const pod of lost) workloads.set(pod, entry);
    }
    return workloads;
  }

  /** The workloads that are still short. */
  shortfalls(isPatient: boolean): Wait[] {
    return this.standings(isPatient).flatMap(({ namespace, owner, fleet, needed, isShort }) => {
      if (!isShort) return [];
      const starting = fleet.pods.filter(isStarting).map(({ name }) => name);
      const which = starting.length > 0 ? ` (not Ready: ${listSome(starting.sort(naturally))})` : '';
      const count = `${this.available(fleet.pods)} of ${needed} pods Ready`;
      return {
        reason: 'Recovering' as const,
        subject: `${owner.kind} ${namespace}/${owner.name}`,
        message: count + which,
      };
    });
  }

  /** The replacements that have no node. A workload that is replaced first waits for one without being short. */
  unscheduled(isPatient: boolean): Pod[] {
    const waiting = this.standings(isPatient).filter(
      ({ fleet, isShort }) => isShort || fleet.pods.some(isBeingReplaced),
    );
    return waiting.flatMap(({ fleet }) => fleet.pods.filter((pod) => !pod.node && !isLeaving(pod)));
  }

  /** The replacements for which the scheduler has found no node. */
  stranded(): Wait[] {
    return this.unscheduled(true).flatMap((pod) => {
      const message = this.view.detailOf(pod).unschedulable;
      return message === undefined ? [] : { reason: 'NowhereToGo' as const, subject: nameOf(pod), message };
    });
  }

  /** Whether each replacement exists, and the scheduler has placed it or said why not. */
  isScheduled(): boolean {
    const isJudged = (pod: Pod): boolean =>
      !isLeaving(pod) && (pod.node !== undefined || this.view.detailOf(pod).unschedulable !== undefined);
    return this.standings(false).every(({ fleet, needed }) => fleet.pods.filter(isJudged).length >= needed);
  }

  pods(): Pod[] {
    return this.standings(false).flatMap(({ fleet }) => fleet.pods);
  }

  clear(): void {
    this.awaited.clear();
  }

  private available(pods: readonly Pod[]): number {
    return pods.filter((pod) => isAvailable(this.view.topology, pod)).length;
  }

  private add(entry: Awaited): Awaited {
    const known = this.awaited.get(entry.owner.uid);
    const kept = known && known.ready >= entry.ready ? known : entry;
    this.awaited.set(entry.owner.uid, kept);
    return kept;
  }

  private standings(isPatient: boolean): (Awaited & { fleet: Fleet; needed: number; isShort: boolean })[] {
    const fleetOf = fleetsIn(this.view);
    return [...this.awaited.values()].map((entry) => {
      const fleet = fleetOf(entry);
      const needed = neededOf(entry, fleet, isPatient);
      return { ...entry, fleet, needed, isShort: this.available(fleet.pods) < needed };
    });
  }
}
