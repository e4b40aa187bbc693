// Follows the back-off annotations where no resize can. The kubelet reckons its delay from a container's last exit, so
// with no record of one it starts the container at its next sync of the pod. A removal does not bring that forward.
import fs from 'node:fs';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { parse } from 'yaml';
import { hasBackoffAnnotation, restartsOn, validValues } from '../backoff/annotations.js';
import { DEFAULT_CURVE, failureDelayMs } from '../backoff/curve.js';
import { RateLimiter } from '../backoff/rate-limiter.js';
import type { Clock } from '../runtime/clock.js';
import { groupBy } from '../runtime/maps.js';
import {
  callRuntime,
  CONTAINER_EXITED,
  SANDBOX_READY,
  type RuntimeContainer,
  type Sandbox,
} from './container-runtime.js';
import { namesIn } from './disk.js';
import { logFolderOf } from './pod-logs.js';
import { allContainers, isLive, type NodePod, type RawPod } from './pod.js';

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

/** Every manifest that may be this static pod's, such as a backup beside it. The kubelet adds the node's name. */
function manifestsOf({ metadata: { name, namespace } }: Sandbox, folder: string): RawPod[] {
  const files = namesIn(folder).filter((file) => !file.startsWith('.'));
  return files.flatMap((file) => {
    try {
      const pod = parse(fs.readFileSync(join(folder, file), 'utf8')) as RawPod;
      return name.startsWith(`${pod.metadata?.name}-`) && namespace === (pod.metadata?.namespace ?? 'default')
        ? pod
        : [];
    } catch {
      // The kubelet passes over it too.
      return [];
    }
  });
}

/** Whether the container of a pod from the API is one that the server cannot resize. */
function isBeyondResize(pod: RawPod, container: string): boolean {
  const isInit = pod.spec?.initContainers?.some(({ name, restartPolicy }) => name === container && !restartPolicy);
  return isLive(pod) && (isInit || pod.status?.qosClass === 'BestEffort');
}

/** The record of a final exit is all that keeps a container from running again. A clean one may always be final. */
function wouldRestart(pods: readonly RawPod[], container: string, exitCode: number): boolean {
  const verdicts = pods.flatMap(({ spec }) =>
    allContainers(spec)
      .filter(({ name }) => name === container)
      .map((each) => restartsOn(exitCode, each, spec?.restartPolicy)),
  );
  return exitCode !== 0 && verdicts.length > 0 && verdicts.every(Boolean);
}

export class EarlyRestarts {
  private readonly limiter = new RateLimiter();
  private loops = new Map<string, Loop>();

  constructor(
    private readonly limits: RestartLimits,
    private readonly options: { clock: Clock; log: Logger; manifestsFolder: string; podLogsFolder: string },
  ) {}

  /** `pods` are those that the API shows. */
  async pass(pods: readonly NodePod[]): Promise<void> {
    const { runtimeSocket: socket, restartsPerMinute } = this.limits;
    const { clock } = this.options;
    const sandboxes = (await callRuntime(socket, 'ListPodSandbox')).items;
    const uids = new Map(sandboxes.map(({ id, metadata }) => [id, metadata.uid]));
    const containers = (await callRuntime(socket, 'ListContainers')).items;
    const due: { loop: Loop; sandbox: Sandbox; runs: RuntimeContainer[]; last: RuntimeContainer }[] = [];
    const known = new Set(uids.values());
    this.loops = new Map([...this.loops].filter(([key]) => known.has(key.split('/')[0] ?? '')));
    for (const [key, runs] of groupBy(containers, ({ sandbox, metadata }) => `${uids.get(sandbox)}/${metadata.name}`)) {
      const last = runs.sort((left, right) => left.metadata.attempt - right.metadata.attempt).at(-1);
      const sandbox = sandboxes.find(({ id, state }) => id === last?.sandbox && state === SANDBOX_READY);
      if (!last || !sandbox || runs.some(({ state }) => state !== CONTAINER_EXITED)) continue;
      const pod = pods.find(({ uid, raw }) => uid === sandbox.metadata.uid && isBeyondResize(raw, last.metadata.name));
      const isStatic = sandbox.annotations['kubernetes.io/config.source'] === 'file';
      const annotations = isStatic ? sandbox.annotations : pod?.raw.metadata?.annotations;
      if (!annotations || !hasBackoffAnnotation(annotations)) continue;
      const specs = (): RawPod[] => (pod ? [pod.raw] : manifestsOf(sandbox, this.options.manifestsFolder));
      const loop = await this.follow(key, last, annotations, specs);
      if (loop.dueAt <= clock.now()) due.push({ loop, sandbox, runs, last });
    }
    for (const { loop, sandbox, runs, last } of due.sort((left, right) => left.loop.servedAt - right.loop.servedAt)) {
      if (clock.now() < this.limiter.nextAt(restartsPerMinute)) return;
      this.limiter.spend((loop.servedAt = clock.now()));
      for (const { id } of runs) await callRuntime(socket, 'RemoveContainer', id);
      this.tidyLogs(sandbox, last);
    }
  }

  private async follow(
    key: string,
    { id, metadata }: RuntimeContainer,
    annotations: Record<string, string>,
    specs: () => RawPod[],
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
    const dueAt = wouldRestart(specs(), metadata.name, exitCode) ? clock.now() - waitedMs + delayMs : Infinity;
    const loop = { id, failures, dueAt, servedAt: known?.servedAt ?? 0 };
    this.loops.set(key, loop);
    return loop;
  }

  /** The kubelet removes only the logs of containers that it removes itself. The last one's stays. */
  private tidyLogs({ metadata: pod }: Sandbox, { metadata: container }: RuntimeContainer): void {
    const { log, podLogsFolder } = this.options;
    log.info({ ...pod, container: container.name }, 'restarted a container early');
    const folder = logFolderOf(podLogsFolder, pod, container.name);
    for (const name of namesIn(folder))
      if (parseInt(name, 10) < container.attempt) fs.rmSync(join(folder, name), { force: true });
  }
}
