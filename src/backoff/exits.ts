// What back-off needs of a pod beyond the topology's view of it.
import type { V1Container, V1ContainerStateTerminated, V1ContainerStatus } from '@kubernetes/client-node';
import type { Wire } from '../kube/identity.js';
import type { RawPod } from '../topology/pod.js';
import { hasBackoffAnnotation, isLeftAlone, POLICY_ANNOTATION, restartsOn, validValues } from './annotations.js';
import type { Curve } from './curve.js';
import { resizeRecordOf, type ResizeRecord } from './resize-record.js';

/** The end of one run. Times are on the node's clock, in whole seconds. */
export interface Exit {
  run: number;
  isClean: boolean;
  ranMs: number;
  finishedAt: number;
  /** It exited cleanly, but late enough that a probe may have had it killed. */
  mayBeProbeKill?: boolean;
}

export interface ExitedContainer {
  name: string;
  kind: 'regular' | 'sidecar' | 'init';
  restartCount: number;
  /** The status shows up to two. */
  earlierExit: Exit | undefined;
  lastExit: Exit;
  /** It is down, and nothing but the kubelet's back-off keeps it so. */
  isWaiting: boolean;
  /** The kubelet has said so. A container in back-off often shows only `terminated`. */
  isSurelyBackingOff: boolean;
  memory: { request: string | undefined; limit: string | undefined };
  /** Its resizePolicy makes the kubelet kill it, should a resize find it running. */
  restartsOnResize: boolean;
  record: ResizeRecord | undefined;
}

export interface PodExits {
  values: Partial<Curve>;
  startedAt: number;
  isBestEffort: boolean;
  isGuaranteed: boolean;
  isResizeInfeasible: boolean;
  hasPodLevelResources: boolean;
  /** Why the kubelet is not carrying out a resize. */
  pendingResize: string | undefined;
  containers: ExitedContainer[];
}

export interface AnnotatedPod {
  policy: string | undefined;
  /** Absent until a container exits, so that a healthy pod costs next to nothing. */
  exits: PodExits | undefined;
}

// A container that cannot start shows the second until the kubelet next looks at it.
const BACKING_OFF = new Set(['CrashLoopBackOff', 'RunContainerError']);

function timeOf(text: string | undefined): number {
  return Date.parse(text ?? '') || 0;
}

function exitOf(terminated: Wire<V1ContainerStateTerminated> | undefined, run: number): Exit | undefined {
  if (!terminated || run < 0) return undefined;
  const [startedAt, finishedAt] = [timeOf(terminated.startedAt), timeOf(terminated.finishedAt)];
  // A container that never started is said to have started in 1970.
  const ranMs = startedAt > 0 ? Math.max(0, finishedAt - startedAt) : 0;
  return { run, isClean: terminated.exitCode === 0 && terminated.reason !== 'OOMKilled', ranMs, finishedAt };
}

/** Less a second, since the status gives whole ones. */
function soonestProbeKillMs({ livenessProbe, startupProbe }: Wire<V1Container>): number {
  const seconds = [livenessProbe, startupProbe].map((probe) =>
    probe
      ? (probe.initialDelaySeconds ?? 0) + ((probe.failureThreshold ?? 3) - 1) * (probe.periodSeconds ?? 10)
      : Infinity,
  );
  return (Math.min(...seconds) - 1) * 1000;
}

function isFinal(pod: RawPod, spec: Wire<V1Container>, kind: ExitedContainer['kind'], exitCode: number): boolean {
  if (kind === 'sidecar') {
    const statuses = pod.status?.containerStatuses ?? [];
    const isWorkDone = statuses.length > 0 && statuses.every(({ state }) => state?.terminated?.exitCode === 0);
    return pod.spec?.restartPolicy === 'OnFailure' && isWorkDone;
  }
  return (kind === 'init' && exitCode === 0) || !restartsOn(exitCode, spec, pod.spec?.restartPolicy);
}

/** After a reboot the init containers run again, while the others still show their last exit. */
function isInitialising({ spec, status }: RawPod): boolean {
  return (status?.initContainerStatuses ?? []).some(({ name, state }) => {
    const isSidecar = spec?.initContainers?.find((each) => each.name === name)?.restartPolicy === 'Always';
    return !isSidecar && state?.terminated?.exitCode !== 0;
  });
}

function exitedContainer(
  pod: RawPod,
  { name, restartCount, state = {}, lastState = {} }: Wire<V1ContainerStatus>,
  isInit: boolean,
): ExitedContainer | undefined {
  const before = exitOf(lastState.terminated, state.waiting ? restartCount : restartCount - 1);
  const lastExit = exitOf(state.terminated, restartCount) ?? before;
  const spec = (isInit ? pod.spec?.initContainers : pod.spec?.containers)?.find((each) => each.name === name);
  if (!spec || !lastExit) return undefined;
  const kind = isInit ? (spec.restartPolicy === 'Always' ? 'sidecar' : 'init') : 'regular';
  if (state.terminated && isFinal(pod, spec, kind, state.terminated.exitCode)) return undefined;

  for (const exit of [before, lastExit])
    if (exit?.isClean && exit.ranMs >= soonestProbeKillMs(spec)) exit.mayBeProbeKill = true;
  const isSurelyBackingOff = BACKING_OFF.has(state.waiting?.reason ?? '');
  const lacksSandbox = pod.status?.conditions?.some(
    ({ type, status }) => type === 'PodReadyToStartContainers' && status === 'False',
  );
  const awaitsInit = kind === 'regular' && isInitialising(pod);
  const resizePolicy = spec.resizePolicy?.find(({ resourceName }) => resourceName === 'memory');
  return {
    name,
    kind,
    restartCount,
    earlierExit: state.terminated && before,
    lastExit,
    isWaiting: !awaitsInit && (isSurelyBackingOff || (state.terminated !== undefined && !lacksSandbox)),
    isSurelyBackingOff,
    memory: { request: spec.resources?.requests?.memory, limit: spec.resources?.limits?.memory },
    restartsOnResize: resizePolicy?.restartPolicy === 'RestartContainer',
    record: resizeRecordOf(pod.metadata?.managedFields ?? [], name),
  };
}

function exitsOf(pod: RawPod): PodExits | undefined {
  const { metadata, spec, status = {} } = pod;
  const containers = [
    ...(status.initContainerStatuses ?? []).map((each) => exitedContainer(pod, each, true)),
    ...(status.containerStatuses ?? []).map((each) => exitedContainer(pod, each, false)),
  ].filter((container) => container !== undefined);
  if (containers.length === 0) return undefined;
  const pending = status.conditions?.find(({ type, status }) => type === 'PodResizePending' && status === 'True');
  return {
    values: validValues(metadata?.annotations ?? {}),
    startedAt: timeOf(status.startTime),
    isBestEffort: status.qosClass === 'BestEffort',
    isGuaranteed: status.qosClass === 'Guaranteed',
    isResizeInfeasible: pending?.reason === 'Infeasible',
    hasPodLevelResources: Object.keys({ ...spec?.resources?.requests, ...spec?.resources?.limits }).length > 0,
    pendingResize: pending && (pending.message ?? pending.reason ?? 'no reason given'),
    containers,
  };
}

export function annotatedPod(pod: RawPod): AnnotatedPod | undefined {
  const annotations = pod.metadata?.annotations;
  if (!annotations || !hasBackoffAnnotation(annotations) || isLeftAlone(annotations, pod.spec)) {
    return undefined;
  }
  return { policy: annotations[POLICY_ANNOTATION], exits: exitsOf(pod) };
}
