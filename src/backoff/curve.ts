export const FALLBACKS = ['None', 'Evict'] as const;

/** The back-off that a workload asks for. */
export interface Curve {
  initialSeconds: number;
  factor: number;
  maxSeconds: number;
  burst: number;
  resetSeconds: number;
  cleanExitSeconds: number;
  fallback: (typeof FALLBACKS)[number];
}

export const DEFAULT_CURVE: Curve = {
  initialSeconds: 1,
  factor: 2,
  maxSeconds: 30,
  burst: 0,
  resetSeconds: 60,
  cleanExitSeconds: 0,
  fallback: 'None',
};

const UP_TO_A_DAY = { minimum: 0, maximum: 86_400 };

/** The same bounds hold for a policy and for an annotation. */
export const RANGES = {
  initialSeconds: UP_TO_A_DAY,
  factor: { minimum: 1, maximum: 1000 },
  maxSeconds: UP_TO_A_DAY,
  burst: { minimum: 0, maximum: 1_000_000 },
  resetSeconds: UP_TO_A_DAY,
  cleanExitSeconds: UP_TO_A_DAY,
};

/** The delay after a failure. `failures` includes that one. */
export function failureDelayMs({ initialSeconds, factor, maxSeconds, burst }: Curve, failures: number): number {
  // The power can reach Infinity, and 0 times that is NaN.
  if (failures <= burst || initialSeconds === 0) return 0;
  return Math.min(maxSeconds, initialSeconds * factor ** (failures - burst - 1)) * 1000;
}

export const KUBELET_LONGEST_MS = 300_000;
/** A run this long makes the kubelet forget its back-off. */
export const KUBELET_RESET_MS = 600_000;
const KUBELET_FIRST_MS = 10_000;

/** A stock kubelet's delay, once it has restarted a container this many times with the same resources. */
export function kubeletDelayMs(restarts: number): number {
  return restarts <= 0 ? 0 : Math.min(KUBELET_LONGEST_MS, KUBELET_FIRST_MS * 2 ** (restarts - 1));
}
