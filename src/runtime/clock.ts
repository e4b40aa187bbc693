/** All of time. Only the code that puts a program together names `systemClock`; the rest is handed one. */
export interface Clock {
  /** Monotonic milliseconds. They mean nothing outside this process, so they are never stored. */
  now(): number;
  /** Milliseconds since 1970, for times that are stored or shown. It may jump, and differs between machines. */
  wallTime(): number;
  /** Gives a function that calls the action off. */
  after(milliseconds: number, action: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  wallTime: () => Date.now(),
  after(milliseconds, action) {
    const timer = setTimeout(action, Math.max(0, milliseconds));
    return () => clearTimeout(timer);
  },
};

/** Waits, and returns early without an error once a signal aborts. */
export function pause(clock: Clock, milliseconds: number, ...signals: (AbortSignal | undefined)[]): Promise<void> {
  return new Promise((resolve) => {
    if (signals.some((signal) => signal?.aborted)) return resolve();
    const end = (): void => {
      callOff();
      for (const signal of signals) signal?.removeEventListener('abort', end);
      resolve();
    };
    const callOff = clock.after(milliseconds, end);
    for (const signal of signals) signal?.addEventListener('abort', end);
  });
}

/** Between half and all of the value, so that replicas do not act in step. */
export function jittered(milliseconds: number): number {
  return milliseconds * (0.5 + Math.random() / 2);
}

/** The result of the work, or of `otherwise` if the work takes too long. The work is not cancelled. */
export async function within<T>(clock: Clock, milliseconds: number, work: Promise<T>, otherwise: () => T): Promise<T> {
  let callOff: (() => void) | undefined;
  const late = new Promise<void>((resolve) => (callOff = clock.after(milliseconds, resolve)));
  try {
    return await Promise.race([work, late.then(otherwise)]);
  } finally {
    callOff?.();
  }
}

/** Gives a watch a second to bring what the check looks for. */
export async function catchesUp(clock: Clock, check: () => boolean): Promise<boolean> {
  for (const giveUpAt = clock.now() + 1000; !check(); await pause(clock, 2)) if (clock.now() > giveUpAt) return false;
  return true;
}

/** Polls another process, in real time, until the check gives something truthy. The error says what was awaited. */
export async function waitFor<T>(
  what: string,
  check: () => T | Promise<T>,
  timeoutMs = 60_000,
): Promise<NonNullable<T>> {
  const deadline = systemClock.now() + timeoutMs;
  for (;;) {
    const result = await check();
    if (result) return result;
    if (systemClock.now() > deadline) throw new Error(`timed out after ${timeoutMs / 1000}s waiting for ${what}`);
    await pause(systemClock, 50);
  }
}
