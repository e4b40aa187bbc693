import { ApiError, hasCode } from '../kube/client.js';
import { forEachSettled } from '../runtime/concurrency.js';
import type { BackoffContext } from './context.js';
import { nextStep, type CrashLoop } from './decide.js';
import type { Evictor } from './evictor.js';
import { kubeletWaitMs } from './history.js';
import { obstacleFrom, type Obstacle } from './obstacle.js';
import { wasKilledByProbe } from './probe-kills.js';
import { resize, type MemoryChange } from './resize.js';
import type { NodeQueue, TrackedPod } from './tracker.js';

interface Due {
  tracked: TrackedPod;
  loop: CrashLoop;
  change: MemoryChange;
}

// Leaves half of the client's sockets to the webhooks.
const NODES_AT_ONCE = 8;
// A change of settings, or of a node's health, is noticed within this time.
const REVISIT_MS = 2000;
const RETRY_MS = 2000;
const LONGEST_RETRY_MS = 300_000;
// Long enough to count as giving up, yet a raised quota or a kubelet's bad moment does not need a new pod.
const GIVE_UP_MS = 3_600_000;

/** Fair shares: the pod that was served longest ago goes first, however often the others crash. */
function goesBefore(one: Due, other: Due): boolean {
  const [mine, theirs] = [one.tracked.servedAt, other.tracked.servedAt];
  return mine === theirs ? one.loop.seenAt < other.loop.seenAt : mine < theirs;
}

/** Resizes the containers that are due, within each node's limit. */
export class Restarter {
  constructor(
    private readonly context: BackoffContext,
    private readonly evictor: Evictor,
  ) {}

  async run(): Promise<void> {
    const { tracker, clock } = this.context;
    const now = clock.now();
    const queues = [...tracker.queues.values()].filter(({ waiting, visitAt }) => waiting.size > 0 && visitAt <= now);
    await forEachSettled(queues, NODES_AT_ONCE, (queue) => this.visit(queue));
  }

  private async visit(queue: NodeQueue): Promise<void> {
    const { clock, topology, settings, reporter, tracker, mayAct } = this.context;
    const now = clock.now();
    queue.visitAt = now + REVISIT_MS;
    if (!mayAct() || topology.nodes.named(queue.name)?.isDown) return;
    const due = this.dueIn(queue, now);
    if (due.length === 0) return;

    const allowedAt = queue.limiter.nextAt(settings().restartsPerNodePerMinute);
    queue.visitAt = Math.min(queue.visitAt, allowedAt);
    const first = due.reduce((earliest, each) => (goesBefore(each, earliest) ? each : earliest));
    if (allowedAt <= now) return this.restart(queue, first);
    for (const { tracked, loop } of due) {
      reporter.heldBack(tracked.pod, loop);
      tracker.noteLimited(tracked);
    }
  }

  /** Gives the containers to resize, deals with the blocked ones, and brings the next visit forward for the rest. */
  private dueIn(queue: NodeQueue, now: number): Due[] {
    const { tracker, settings } = this.context;
    const due: Due[] = [];
    for (const tracked of queue.waiting) {
      if (tracked.heldUntil > now || tracker.isOrphaned(tracked)) continue;
      const curve = tracker.curveOf(tracked);
      for (const loop of tracked.loops.values()) {
        const step = nextStep(loop, tracked.exits, curve, settings().minDelaySeconds * 1000, now);
        if (step.kind === 'resize') due.push({ tracked, loop, change: step.change });
        else if (step.kind === 'wait') queue.visitAt = Math.min(queue.visitAt, step.until);
        else this.block(tracked, loop, step.obstacle, now);
      }
    }
    return due;
  }

  private block(tracked: TrackedPod, loop: CrashLoop, obstacle: Obstacle, now: number): void {
    const { tracker, reporter } = this.context;
    if (loop.blocked?.obstacle.reason !== obstacle.reason || loop.blocked.until <= now) {
      // The pod itself shows when a pending resize is over.
      loop.blocked = { obstacle, until: obstacle.reason === 'ResizePending' ? now : now + GIVE_UP_MS };
      tracker.noteObstacles(tracked);
    }
    reporter.blocked(tracked, loop.container.name, obstacle, this.evictor.consider(tracked));
  }

  private async restart(queue: NodeQueue, { tracked, loop, change }: Due): Promise<void> {
    const { client, clock, tracker } = this.context;
    // The resize must be of the version that was found waiting.
    const { pod } = tracked;
    const { container, history } = loop;
    if (container.lastExit.mayBeProbeKill && (await wasKilledByProbe(client, pod, container.name))) {
      queue.visitAt = -Infinity;
      return tracker.noteProbeKill(tracked, container.name);
    }
    if (tracked.pod !== pod) return;
    const sentAt = clock.now();
    const charge = (): void => {
      tracked.servedAt = clock.now();
      queue.limiter.spend(tracked.servedAt);
    };
    // Set beforehand, since the watch may bring the result before the answer does.
    tracked.heldUntil = sentAt + RETRY_MS;
    loop.resized = { at: sentAt, savedMs: Math.max(0, loop.exitedAt + kubeletWaitMs(loop.history) - sentAt) };
    try {
      await resize(client, pod, container, change, history);
      charge();
      tracked.failedResizes = 0;
    } catch (error) {
      if (loop.container.record?.run !== loop.history.run) loop.resized = undefined;
      const obstacle = obstacleFrom(error, tracked.exits.hasPodLevelResources, container.kind === 'init');
      if (obstacle?.reason === 'ResizeRefused' && change.isDown) {
        loop.stepsUp = true;
        tracked.heldUntil = queue.visitAt = -Infinity;
        return;
      }
      if (obstacle) return this.block(tracked, tracked.loops.get(loop.container.name) ?? loop, obstacle, clock.now());
      if (hasCode(error, 404, 409)) return;
      // A resize with no clear answer may have been made.
      if (!(error instanceof ApiError) || error.code >= 500) charge();
      // Ever more rarely, so that another webhook's outage does not use up the node's limiter.
      const failures = (tracked.failedResizes = (tracked.failedResizes ?? 0) + 1);
      tracked.heldUntil = clock.now() + Math.min(RETRY_MS * 2 ** (failures - 1), LONGEST_RETRY_MS);
      throw error;
    }
  }
}
