import type { V1ContainerStatus } from '@kubernetes/client-node';
import type { Wire } from '../kube/identity.js';
import { containerNames, type RawPod } from './pod.js';

type Status = Wire<V1ContainerStatus>;

const BACK_OFFS_MS = [10_000, 20_000, 40_000, 80_000, 160_000];
const LONGEST_BACK_OFF_MS = 300_000;
// A start that meets the copy's ports or locks doubles the back-off, so the copy must be gone by then, but only just.
const LEAD_MS = { least: 3000, most: 10_000 };
// How often the kubelet sends again a status that did not reach the API.
const STATUS_RETRY_MS = 10_000;
/** A container that has run for less than this may yet fail on the copy's port. */
export const TRIED_MS = 5000;

const timeOf = (text = ''): number => Date.parse(text);

function canStart({ state, lastState }: Status, since: number, now: number, apiUpMs: number): boolean {
  const last = state?.terminated ?? lastState?.terminated;
  const startedAt = timeOf((state?.running ?? last)?.startedAt);
  if (!(startedAt >= since)) return false;
  if (state?.running) return Math.min(now - startedAt, apiUpMs - STATUS_RETRY_MS) >= TRIED_MS;

  const isDueAfter = (waitMs: number): boolean => {
    const leadMs = timeOf(last?.finishedAt) + waitMs - now;
    return leadMs >= LEAD_MS.least && leadMs <= LEAD_MS.most;
  };
  const [said, minutes = 0, seconds = 0] = /back-off (?:(\d+)m)?(\d+)s/.exec(state?.waiting?.message ?? '') ?? [];
  if (said) return isDueAfter((Number(minutes) * 60 + Number(seconds)) * 1000);
  // A container in back-off often shows no message. Its wait is then twice the one before, unless that was a reboot.
  const before = state?.terminated && lastState?.terminated;
  if (!before || !(before.reason === 'Error' || timeOf(before.startedAt) >= since)) return true;
  const gapMs = startedAt - timeOf(before.finishedAt);
  // The kubelet starts it some seconds late, and a status gives whole seconds.
  return isDueAfter(BACK_OFFS_MS.find((waitMs) => waitMs > gapMs + 1000) ?? LONGEST_BACK_OFF_MS);
}

/**
 * Whether the kubelet has started each container since the given time, and any that failed is about to be tried again.
 * A start proves that the kubelet has the volumes, the environment and the image, so the next one needs no API. It
 * may well have failed, on a port that the copy holds. A status from before a reboot proves nothing.
 */
export function canRun(pod: RawPod, since: number, now: number, apiUpMs: number): boolean {
  // A status gives whole seconds.
  const from = Math.floor(since / 1000) * 1000;
  return containerNames(pod).every((name) => {
    const status = pod.status?.containerStatuses?.find((each) => each.name === name);
    return status !== undefined && canStart(status, from, now, apiUpMs);
  });
}
