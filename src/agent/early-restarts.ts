// Follows the back-off annotations where no resize can: the kubelet reckons its delay from a container's last exit, and
// starts it at once when the runtime has no record of one.
import fs from 'node:fs';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { hasBackoffAnnotation, validValues } from '../backoff/annotations.js';
import { DEFAULT_CURVE, failureDelayMs } from '../backoff/curve.js';
import { RateLimiter } from '../backoff/rate-limiter.js';
import type { Clock } from '../runtime/clock.js';
import { entryOf, groupBy } from '../runtime/maps.js';
import {
  callRuntime,
  CONTAINER_EXITED,
  SANDBOX_READY,
  type RuntimeContainer,
  type Sandbox,
} from './container-runtime.js';
import { namesIn } from './disk.js';
import { logFolderOf } from './pod-logs.js';
import { isLive, type RawPod } from './pod.js';

export interface RestartLimits {
  runtimeSocket: string;
  restartsPerMinute: number;
  minDelayMs: number;
}

interface Loop {
  /** The container whose exit was counted last. */
  id: string;
  failures: number;
  dueAt: number;
  servedAt: number;
}

// The kubelet must have seen the exit, or it would not see the record go.
const LEAST_WAIT_MS = 1500;

/** The annotations to follow, unless the container is the server's to restart. */
function annotationsFor(
  { annotations }: Sandbox,
  pod: RawPod | undefined,
  container: string,
): Record<string, string> | undefined {
  if (annotations['kubernetes.io/config.source'] === 'file') return annotations;
  const isInit = pod?.spec?.initContainers?.some(({ name, restartPolicy }) => name === container && !restartPolicy);
  return pod && isLive(pod) && (isInit || pod.status?.qosClass === 'BestEffort')
    ? pod.metadata?.annotations
    : undefined;
}

export class EarlyRestarts {
  private readonly limiter = new RateLimiter();
  private loops = new Map<string, Loop>();
  /** By container: the exit code of each run that is still known, and the codes that another run has followed. */
  private exits = new Map<string, { codes: Map<string, number>; restarted: Set<number | undefined> }>();

  constructor(
    private readonly limits: RestartLimits,
    private readonly options: { clock: Clock; log: Logger; podLogsFolder?: string },
  ) {}

  /** `pods` are those that the API shows, by UID. */
  async pass(pods: ReadonlyMap<string, RawPod>): Promise<void> {
    const { runtimeSocket: socket, restartsPerMinute } = this.limits;
    const { clock } = this.options;
    const sandboxes = (await callRuntime(socket, 'ListPodSandbox')).items;
    const uids = new Map(sandboxes.map(({ id, metadata }) => [id, metadata.uid]));
    const containers = (await callRuntime(socket, 'ListContainers')).items;
    const due: { loop: Loop; sandbox: Sandbox; runs: RuntimeContainer[] }[] = [];
    const known = new Set(uids.values());
    this.loops = new Map([...this.loops].filter(([key]) => known.has(key.split('/')[0] ?? '')));
    this.exits = new Map([...this.exits].filter(([key]) => known.has(key.split('/')[0] ?? '')));
    for (const [key, runs] of groupBy(containers, ({ sandbox, metadata }) => `${uids.get(sandbox)}/${metadata.name}`)) {
      const last = runs.sort((left, right) => left.metadata.attempt - right.metadata.attempt).at(-1);
      const sandbox = sandboxes.find(({ id, state }) => id === last?.sandbox && state === SANDBOX_READY);
      if (!last || !sandbox) continue;
      const annotations = annotationsFor(sandbox, pods.get(sandbox.metadata.uid), last.metadata.name);
      if (!annotations || !hasBackoffAnnotation(annotations) || !(await this.willRestart(key, runs))) continue;
      const loop = await this.follow(key, last, annotations);
      if (loop.dueAt <= clock.now()) due.push({ loop, sandbox, runs });
    }
    for (const { loop, sandbox, runs } of due.sort((left, right) => left.loop.servedAt - right.loop.servedAt)) {
      if (clock.now() < this.limiter.nextAt(restartsPerMinute)) return;
      this.limiter.spend((loop.servedAt = clock.now()));
      for (const { id } of runs) await callRuntime(socket, 'RemoveContainer', id);
      this.tidyLogs(sandbox, runs.at(-1)?.metadata);
    }
  }

  /** Restart rules can make any exit code final, so the kubelet must have restarted this container on that code before. */
  private async willRestart(key: string, runs: readonly RuntimeContainer[]): Promise<boolean> {
    const { codes, restarted } = entryOf(this.exits, key, () => ({ codes: new Map(), restarted: new Set() }));
    for (const { id } of runs.filter((run) => run.state === CONTAINER_EXITED && !codes.has(run.id)))
      codes.set(id, (await callRuntime(this.limits.runtimeSocket, 'ContainerStatus', id)).status.exitCode);
    const last = runs.at(-1)?.id ?? '';
    for (const [id, code] of codes) {
      if (id !== last) restarted.add(code);
      if (!runs.some((run) => run.id === id)) codes.delete(id);
    }
    return runs.every(({ state }) => state === CONTAINER_EXITED) && restarted.has(codes.get(last));
  }

  private async follow(
    key: string,
    { id, metadata }: RuntimeContainer,
    annotations: Record<string, string>,
  ): Promise<Loop> {
    const known = this.loops.get(key);
    if (known?.id === id) return known;
    const { startedAt, finishedAt, exitCode } = (await callRuntime(this.limits.runtimeSocket, 'ContainerStatus', id))
      .status;
    const curve = { ...DEFAULT_CURVE, ...validValues(annotations) };
    const isAfresh = startedAt > 0 && (finishedAt - startedAt) / 1e9 >= curve.resetSeconds;
    const failures = isAfresh ? 1 : (known?.failures ?? metadata.attempt) + 1;
    const delayMs = Math.max(failureDelayMs(curve, failures), this.limits.minDelayMs, LEAST_WAIT_MS);
    const { clock } = this.options;
    const waitedMs = Math.max(0, clock.wallTime() - finishedAt / 1e6);
    // A clean exit may be final, and then its record is all that keeps the container from running again.
    const dueAt = exitCode === 0 ? Infinity : clock.now() - waitedMs + delayMs;
    const loop = { id, failures, dueAt, servedAt: known?.servedAt ?? 0 };
    this.loops.set(key, loop);
    return loop;
  }

  /** The kubelet removes only the logs of containers that it removes itself. The last one's stays. */
  private tidyLogs({ metadata: pod }: Sandbox, container: RuntimeContainer['metadata'] | undefined): void {
    const { log, podLogsFolder } = this.options;
    log.info({ ...pod, container: container?.name }, 'restarted a container early');
    if (!podLogsFolder || !container) return;
    const folder = logFolderOf(podLogsFolder, pod, container.name);
    for (const name of namesIn(folder))
      if (parseInt(name, 10) < container.attempt) fs.rmSync(join(folder, name), { force: true });
  }
}
