import type { V1ContainerStatus } from '@kubernetes/client-node';
import type { Wire } from '../kube/identity.js';
import { containerNames, type RawPod } from './pod.js';

type Status = Wire<V1ContainerStatus>;

const LONGEST_BACK_OFF_MS = 300_000;
// The copy must have let go of its ports by the time of the next start.
const LEAD_MS = 20_000;

function timeOf(text: string | undefined): number {
  return Date.parse(text ?? '');
}

/** When the kubelet will start the container again. Undefined unless it has started it since the given time. */
function nextStart({ state, lastState }: Status, since: number): number | undefined {
  if (state?.running) return timeOf(state.running.startedAt) >= since ? 0 : undefined;
  const last = state?.terminated ?? lastState?.terminated;
  if (!(timeOf(last?.startedAt) >= since)) return undefined;

  const [said, minutes = 0, seconds = 0] = /back-off (?:(\d+)m)?(\d+)s/.exec(state?.waiting?.message ?? '') ?? [];
  if (said) return timeOf(last?.finishedAt) + (Number(minutes) * 60 + Number(seconds)) * 1000;
  // A container in back-off often shows no message. Its wait is then twice the one before.
  const before = state?.terminated && lastState?.terminated;
  if (!before || !(timeOf(before.startedAt) >= since)) return 0;
  const gap = timeOf(last?.startedAt) - timeOf(before.finishedAt);
  return timeOf(last?.finishedAt) + Math.min(2 * gap, LONGEST_BACK_OFF_MS);
}

/**
 * Whether the kubelet has started each container since the given time, and any that failed is about to be tried again.
 * A start proves that the kubelet has the volumes, the environment and the image, so the next one needs no API. It
 * may well have failed, on a port that the copy holds. A status from before a reboot proves nothing.
 */
export function canRun(pod: RawPod, since: number, now: number): boolean {
  // A status gives whole seconds.
  const from = Math.floor(since / 1000) * 1000;
  return containerNames(pod).every((name) => {
    const status = pod.status?.containerStatuses?.find((each) => each.name === name);
    const due = status && nextStart(status, from);
    return due !== undefined && due - now <= LEAD_MS;
  });
}
