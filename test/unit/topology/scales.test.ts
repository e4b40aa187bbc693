import { expect, test, vi } from 'vitest';
import { Scales } from '../../../src/topology/scales.js';
import { ManualClock } from '../../support/clock.js';

const OWNER = { uid: 'owner' };

test('asking makes no call, look-ups share one, and an answer lasts 30 s', async () => {
  const clock = new ManualClock();
  const [read, onChange] = [vi.fn<() => unknown>(async () => ({ wanted: 3 })), vi.fn<() => void>()];
  const scales = new Scales(read, { order: 0, touch: onChange }, clock);
  const after = async (milliseconds: number) => {
    await clock.advance(milliseconds);
    scales.dropOld();
    return scales.of('ns', OWNER);
  };
  expect(await after(0)).toBe('pending');
  expect(read).not.toHaveBeenCalled();

  await Promise.all([scales.lookUp('ns', [OWNER]), scales.lookUp('ns', [OWNER])]);
  expect(read).toHaveBeenCalledOnce();
  expect([await after(29_999), await after(1)]).toEqual([{ wanted: 3 }, 'pending']);
  expect(onChange).toHaveBeenCalledTimes(2);
});

test('requests wait for a hung look-up until 3 s after it began, and its late answer is kept', async () => {
  const clock = new ManualClock();
  let answer;
  const read = vi.fn<() => unknown>(() => new Promise((resolve) => (answer = resolve)));
  const scales = new Scales(read, { order: 0, touch: () => undefined }, clock);
  const ends: number[] = [];
  for (const milliseconds of [2000, 5000, 0]) {
    void scales.lookUpBriefly('ns', [OWNER]).then(() => ends.push(clock.now()));
    await clock.advance(milliseconds);
  }
  expect(ends).toEqual([3000, 3000, 7000]);
  expect([scales.of('ns', OWNER), scales.patienceMs(OWNER), read.mock.calls.length]).toEqual(['pending', 0, 1]);

  answer({ wanted: 3 });
  await scales.lookUp('ns', [OWNER]);
  expect(scales.of('ns', OWNER)).toEqual({ wanted: 3 });
});
