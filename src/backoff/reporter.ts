import type { Logger } from 'pino';
import type { EventRecorder, Notice } from '../kube/events.js';
import type { Pod } from '../topology/pod.js';
import type { CrashLoop } from './decide.js';
import type { BackoffMetrics } from './metrics.js';
import { describeObstacle, type Obstacle } from './obstacle.js';
import type { TrackedPod } from './tracker.js';

/** Tells users what the controller did and could not do: Events, metrics and the log. */
export class Reporter {
  private readonly limited = new WeakSet<CrashLoop>();

  constructor(
    private readonly events: EventRecorder,
    private readonly metrics: BackoffMetrics,
    private readonly log: Logger,
  ) {}

  restartedEarly({ namespace, name }: Pod, savedMs: number): void {
    this.metrics.earlyRestarts.inc({ namespace });
    this.metrics.savedSeconds.inc({ namespace }, savedMs / 1000);
    this.log.debug({ namespace, name }, 'restarted a container early');
  }

  /** Counts once for each exit. */
  heldBack({ namespace }: Pod, loop: CrashLoop): void {
    if (this.limited.has(loop)) return;
    this.limited.add(loop);
    this.metrics.limited.inc({ namespace });
  }

  /** Speaks once for each pod and reason. */
  blocked(tracked: TrackedPod, container: string, obstacle: Obstacle, next: string): void {
    const { reason } = obstacle;
    if (tracked.told?.has(reason)) return;
    (tracked.told ??= new Set()).add(reason);
    const { pod } = tracked;
    const message = `container ${container} cannot be restarted early: ${describeObstacle(obstacle)}. ${next}`;
    this.tell(pod, { type: 'Warning', reason: 'EarlyRestartUnavailable', topic: reason, message });
    this.metrics.blocked.inc({ namespace: pod.namespace, reason });
    this.log.info({ namespace: pod.namespace, name: pod.name, reason, message }, 'cannot restart early');
  }

  evicted(pod: Pod): void {
    const message = 'evicted to end its back-off, since it cannot be restarted in place and its fallback is Evict';
    this.tell(pod, { type: 'Normal', reason: 'BackoffEvicted', message });
    this.metrics.evictions.inc({ namespace: pod.namespace });
    this.log.info({ namespace: pod.namespace, name: pod.name }, 'evicted a pod in back-off');
  }

  evictionRefused(pod: Pod, cause: string): void {
    const message = `its fallback is Evict, but the eviction was refused and will be tried again: ${cause}`;
    this.tell(pod, { type: 'Warning', reason: 'BackoffEvictionRefused', message });
  }

  private tell({ namespace, name, uid }: Pod, notice: Omit<Notice, 'about'>): void {
    this.events.record({ about: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid }, ...notice });
  }
}
