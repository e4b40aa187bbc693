// Whether the workloads that lost pods have them back. This is what keeps pods with no budget to a zone at a time.
import { entryOf, groupBy } from '../runtime/maps.js';
import { listSome, naturally } from '../runtime/text.js';
import { isAvailable } from '../topology/availability.js';
import { Fleets, type Fleet } from '../topology/fleet.js';
import { isFinished, isLeaving, type OwnerRef, type Pod } from '../topology/pod.js';
import { nameOf } from './pods.js';
import type { Awaited } from './progress.js';
import type { Wait } from './report.js';
import type { DrainView } from './view.js';

/** How long to wait for a pod that may never come: one that was not Ready before, or that no owner promises. */
export const PATIENCE_MS = 30_000;

const NEVER_AWAITED = new Set(['Job', 'DaemonSet', 'Node']);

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
    const fleetOf = this.fleets();
    const replaced = pods.filter((pod) => pod.owner && !NEVER_AWAITED.has(pod.owner.kind) && !isFinished(pod));
    const workloads = new Map<Pod, Awaited>();
    for (const [{ owner, pods: all }, lost] of groupBy(replaced, (pod) => fleetOf(pod.namespace, pod.owner))) {
      if (!owner || !lost[0]) continue;
      const counts = { ready: this.available(all), unready: lost.length - this.available(lost) };
      const entry = this.add({ namespace: lost[0].namespace, owner, ...counts });
      for (const pod of lost) workloads.set(pod, entry);
    }
    return workloads;
  }

  /** The workloads that are still short. */
  shortfalls(isPatient: boolean): Wait[] {
    return this.short(isPatient).map(({ entry: { namespace, owner }, fleet, needed }) => {
      const starting = fleet.pods.filter(isStarting).map(({ name }) => name);
      const which = starting.length > 0 ? ` (not Ready: ${listSome(starting.sort(naturally))})` : '';
      const count = `${this.available(fleet.pods)} of ${needed} pods Ready`;
      return { reason: 'Recovering', subject: `${owner.kind} ${namespace}/${owner.name}`, message: count + which };
    });
  }

  /** The replacements for which the scheduler has found no node. */
  stranded(): Wait[] {
    return this.short(true)
      .flatMap(({ fleet }) => fleet.pods.filter((pod) => pod.node === undefined && !isLeaving(pod)))
      .flatMap((pod) => {
        const message = this.view.detailOf(pod).unschedulable;
        return message === undefined ? [] : { reason: 'NowhereToGo' as const, subject: nameOf(pod), message };
      });
  }

  /** Whether each replacement exists, and the scheduler has placed it or said why not. */
  isScheduled(): boolean {
    const isJudged = (pod: Pod): boolean =>
      !isLeaving(pod) && (pod.node !== undefined || this.view.detailOf(pod).unschedulable !== undefined);
    return this.short(false).every(({ fleet, needed }) => fleet.pods.filter(isJudged).length >= needed);
  }

  pods(): Pod[] {
    const fleetOf = this.fleets();
    return [...this.awaited.values()].flatMap(({ namespace, owner }) => fleetOf(namespace, owner).pods);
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

  private short(isPatient: boolean): { entry: Awaited; fleet: Fleet; needed: number }[] {
    const fleetOf = this.fleets();
    return [...this.awaited.values()].flatMap((entry) => {
      const fleet = fleetOf(entry.namespace, entry.owner);
      const needed = neededOf(entry, fleet, isPatient);
      return this.available(fleet.pods) < needed ? { entry, fleet, needed } : [];
    });
  }

  private fleets(): (namespace: string, owner: OwnerRef | undefined) => Fleet {
    const { topology, state } = this.view;
    state.scales.dropOld();
    const byNamespace = new Map<string, Fleets>();
    return (namespace, owner) => {
      const fleets = entryOf(byNamespace, namespace, () => new Fleets(topology, state.scales, namespace));
      const fleet = fleets.of(owner);
      if (fleet.kind === 'unknown') void state.scales.lookUp(namespace, fleets.scaled);
      return fleet;
    };
  }
}
