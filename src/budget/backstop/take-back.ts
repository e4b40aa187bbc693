import { ignoring, type KubeClient } from '../../kube/client.js';
import { pathOf, PODS } from '../../kube/resources.js';
import { forEachSettled } from '../../runtime/concurrency.js';
import { groupBy } from '../../runtime/maps.js';
import { isLeaving, isReleased, RELEASED, trimPod, type Pod, type RawPod } from '../../topology/pod.js';
import type { Ledger } from '../ledger.js';
import type { BudgetState } from '../state/state.js';
import { takeBack } from './calls.js';

const AT_ONCE = 4;
// An eviction follows its release at once, unless something else has refused it.
const UNUSED_MS = 3000;

/** Puts a pod back under its backstop once its approval has lapsed. Every replica does, so none of it needs the Lease. */
export class UnusedReleases {
  private readonly released = new Map<string, Pod & { seenAt: number }>();

  constructor(
    private readonly state: BudgetState,
    private readonly client: KubeClient,
  ) {
    state.topology.pods.onChange((previous, next) => {
      if (next && isReleased(next) && !isLeaving(next))
        this.released.set(next.uid, { seenAt: this.released.get(next.uid)?.seenAt ?? state.clock.now(), ...next });
      else if (previous) this.released.delete(previous.uid);
    });
  }

  get size(): number {
    return this.released.size;
  }

  /** Only a live replica can take such a release back, so its pod could leave unjudged in an outage. */
  isAnyIn(namespace: string): boolean {
    const before = this.state.clock.now() - UNUSED_MS;
    return [...this.released.values()].some((pod) => pod.namespace === namespace && pod.seenAt < before);
  }

  async run(): Promise<void> {
    const { ledgers } = this.state;
    await forEachSettled(
      groupBy(this.released.values(), ({ namespace }) => namespace),
      AT_ONCE,
      async ([namespace, pods]) => {
        const unusedIn = ({ spec }: Ledger): Pod[] => {
          const reserved = new Set(spec.reservations.map(({ uid }) => uid));
          return pods.filter(({ uid }) => !reserved.has(uid));
        };
        if (unusedIn(ledgers.of(namespace)).length === 0) return;
        // The label may have reached us before the reservation that it follows.
        const unused = unusedIn(await ledgers.refresh(namespace));
        await forEachSettled(unused, AT_ONCE, (pod) => takeBack(this.client, pod).catch(ignoring(404, 409)));
      },
    );
  }
}

/** For `cleanup`. Gives the number of pods. */
export async function takeBackAll(client: KubeClient): Promise<number> {
  const pods = await client.list<RawPod>(pathOf(PODS), { labelSelector: RELEASED });
  const staying = pods.map((raw) => trimPod(raw)).filter((pod) => !isLeaving(pod));
  await forEachSettled(staying, AT_ONCE, (pod) =>
    takeBack(client, { ...pod, resourceVersion: '' }).catch(ignoring(404)),
  );
  return staying.length;
}
