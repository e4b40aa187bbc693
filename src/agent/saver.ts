import type { Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { entryOf } from '../runtime/maps.js';
import { copyOf } from './copy.js';
import type { State } from './format.js';
import { isWanted } from './lifecycle.js';
import { lineageOf, type NodePod } from './pod.js';
import type { Reporter } from './reporter.js';
import type { Session } from './session.js';
import { NotStaticError, type SourceData, type SourceReader } from './sources.js';
import type { Inventory, Store } from './store.js';

// Reading by name needs only `get`. A watch would need the right to list every Secret of the namespace.
const REREAD_MS = 15_000;
const RETRY_MS = 5000;

/** Keeps each marked pod's checkpoint equal to the pod and its data. */
export class Saver {
  private visits = new Map<string, { resourceVersion: string; dueAt: number }>();

  constructor(
    private readonly store: Store,
    private readonly reporter: Reporter,
    private readonly markKeys: readonly string[],
    private readonly clock: Clock,
  ) {}

  async saveAll(pods: readonly NodePod[], inventory: Inventory, session: Session): Promise<void> {
    const earlier = this.visits;
    this.visits = new Map();
    const reads = new Map<string, Promise<SourceData | undefined>>();
    const visit = async (pod: NodePod): Promise<void> => {
      const { uid, namespace, resourceVersion } = pod;
      let last = earlier.get(uid);
      if (last?.resourceVersion !== resourceVersion || this.clock.now() >= last.dueAt) {
        const read: SourceReader = (kind, name) =>
          entryOf(reads, `${kind}/${namespace}/${name}`, () => session.read(kind, namespace, name));
        const waitMs = await this.save(pod, inventory, read).then(
          () => REREAD_MS,
          (error: unknown) => this.report(pod, error, inventory),
        );
        last = { resourceVersion, dueAt: this.clock.now() + waitMs };
      }
      this.visits.set(uid, last);
    };
    await Promise.all(pods.map(visit));
  }

  private async save(pod: NodePod, { sound, damaged }: Inventory, read: SourceReader): Promise<void> {
    const { namespace, name, uid } = pod;
    const damage = damaged.get(uid);
    if (damage) this.reporter.warn(pod, 'CheckpointDamaged', `the checkpoint is damaged and was skipped: ${damage}`);
    const copy = await copyOf(pod, this.markKeys, read);
    const previous = sound.get(uid);
    const known = previous?.state ?? { standing: 'placed', wasReady: false, failedHandBacks: 0 };
    const state: State = { ...known, confirmedAt: this.clock.wallTime(), usesFallback: undefined };
    if (!isWanted(pod, this.markKeys)) state.isInherited = true;
    const saved = this.store.save({ namespace, name, uid, lineage: lineageOf(pod.raw), state }, copy, previous);
    sound.set(uid, saved);
    damaged.delete(uid);
    if (saved !== previous) this.reporter.tell(pod, 'CheckpointSaved', 'saved a checkpoint on the node');
  }

  /** Gives the time until the next try. */
  private report(pod: NodePod, error: unknown, { sound }: Inventory): number {
    const outcome = sound.has(pod.uid) ? 'the checkpoint stays as it was' : 'the pod has no checkpoint';
    const isRefusal = error instanceof NotStaticError;
    this.reporter.warn(pod, isRefusal ? 'CheckpointRefused' : 'CheckpointFailed', `${outcome}: ${messageOf(error)}`);
    return isRefusal ? REREAD_MS : RETRY_MS;
  }
}
