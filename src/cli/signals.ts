import { constants } from 'node:os';
import { isatty } from 'node:tty';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Aborts on the first signal to stop, with its name as the reason. A second one exits at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  // Node resets an ignored SIGHUP before we can see it. But nohup also leaves us no terminal, and so none to lose.
  const hasTerminal = [0, 1, 2].some(isatty);
  for (const signal of SIGNALS) {
    let firstAt = 0;
    process.on(signal, () => {
      if (signal === 'SIGHUP' && !hasTerminal) return;
      // npm passes on a Ctrl-C that the terminal has already delivered, so two may come together.
      if (firstAt > 0 && performance.now() - firstAt > 500) process.exit(exitCodeFor(signal));
      firstAt ||= performance.now();
      controller.abort(signal);
    });
  }
  return controller.signal;
}

export function exitCodeFor(signal: unknown): number {
  return 128 + constants.signals[SIGNALS.find((name) => name === signal) ?? 'SIGINT'];
}
