import { expect, test } from 'vitest';
import { runCommand } from '../../../src/drain/exec.js';
import { systemClock } from '../../../src/runtime/clock.js';

function start(command: string, node = 'n1') {
  const lines: string[] = [];
  const stopper = new AbortController();
  const onLine = (line) => lines.push(line);
  const environment = { PATH: process.env.PATH };
  return {
    lines,
    stopper,
    done: runCommand({ clock: systemClock, command, node, environment, signal: stopper.signal, onLine }),
  };
}

test("a node's name stays text, and the last line needs no end", async () => {
  const { lines, done } = start('echo "$NODE"; printf %s "$ZONEWARDEN_NODE"', '$(echo x); y');
  await done;
  expect(lines).toEqual(['$(echo x); y', '$(echo x); y']);
});

test('a failure gives the exit code', async () => {
  await expect(start('exit 3').done).rejects.toThrow('exited with 3');
});

test('stopping reaches what the command started, and is no success', async () => {
  const inner = `trap "echo stopped; exit 0" TERM; echo up; while :; do sleep 0.1; done`;
  const { lines, stopper, done } = start(`trap "exit 0" TERM; sh -c '${inner}' & wait`);
  await expect.poll(() => lines, { timeout: 60_000 }).toContain('up');
  stopper.abort();
  await expect(done).rejects.toThrow('was stopped');
  expect(lines).toContain('stopped');
});
