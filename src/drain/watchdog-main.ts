// A process of its own, which stops a drain's commands if the drain is killed or frozen. Otherwise the next run could
// give a node back while the command still worked on it. Each line of input is the state, as `Watchdog` writes it.
import { createInterface } from 'node:readline';
import { systemClock as clock } from '../runtime/clock.js';
import { signalGroup } from './exec.js';

const graceMs = Number(process.argv[2]);
let groups: number[] = [];
let callOff: (() => void) | undefined;

function stop(): void {
  callOff?.();
  const doomed = groups.splice(0);
  for (const group of doomed) signalGroup(group, 'SIGTERM');
  if (doomed.length > 0) clock.after(graceMs, () => doomed.forEach((group) => signalGroup(group, 'SIGKILL')));
}

// The drain itself deals with these.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
createInterface({ input: process.stdin })
  .on('line', (line) => {
    const state = JSON.parse(line) as { until: number; groups: number[] };
    groups = state.groups;
    callOff?.();
    // Lines that waited for us to start are all read before a timer fires.
    callOff = clock.after(state.until - clock.wallTime(), stop);
  })
  .on('close', stop);
