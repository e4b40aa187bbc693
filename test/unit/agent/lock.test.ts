import fs from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Lock } from '../../../src/agent/lock.js';
import { systemClock } from '../../../src/runtime/clock.js';
import { scratchFolder } from './support/pods.js';

test('a holder whose socket was replaced leaves the lock to the new holder', async () => {
  const folder = scratchFolder();
  const [standby, agent] = [new Lock(folder, false, systemClock), new Lock(folder, true, systemClock)];
  onTestFinished(() => [standby, agent].forEach((lock) => lock.release()));
  await standby.tryToTake();
  // As the agent does if it found a dead holder's socket a moment before the standby replaced it.
  fs.rmSync(join(folder, 'agent.sock'));
  await agent.tryToTake();

  const turns = [];
  for (const lock of [standby, agent, standby, agent]) turns.push(await lock.tryToTake());
  expect(turns).toEqual([false, true, false, true]);

  agent.release();
  expect(fs.readdirSync(folder)).toEqual([]);
  expect(await standby.tryToTake()).toBe(true);
});
