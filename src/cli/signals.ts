import { constants } from 'node:os';

/** Aborts on the first SIGINT or SIGTERM, with the signal's name as the reason. A second one exits at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    let firstAt = 0;
    process.on(signal, () => {
      // npm passes on a Ctrl-C that the terminal has already delivered, so two may come together.
      if (firstAt > 0 && performance.now() - firstAt > 500) process.exit(exitCodeFor(signal));
      firstAt ||= performance.now();
      controller.abort(signal);
    });
  }
  return controller.signal;
}

export function exitCodeFor(signal: unknown): number {
  return 128 + constants.signals[signal === 'SIGTERM' ? 'SIGTERM' : 'SIGINT'];
}
