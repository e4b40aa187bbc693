import { expect, test } from 'vitest';
import { History } from './support/combinations/history.js';

const SEED = Number(process.env.SEED ?? 20_261_229);
const RUNS = Number(process.env.RUNS ?? 200);
const STEPS = 20;

const OUTCOMES = [
  ...['evict', 'delete', 'pod', 'node', 'replaced', 'by an opening'].map((way) => `approval ${way}`),
  ...['window', 'check', 'otherZone', 'limit', 'floor', 'copies'].map((rule) => `budget ${rule}`),
  ...['frozen', 'onlyZones', 'window', 'sameZone'].map((rule) => `policy ${rule}`),
  ...['builtIn', 'replacement'].map((rule) => `other ${rule}`),
];

test('with any mix of features, every caller allows just what the rules allow', async () => {
  const faults = new Map<string, string[][]>();
  const outcomes: string[] = [];
  for (let seed = SEED; seed < SEED + RUNS; seed++) {
    const history = new History(seed);
    await history.play(STEPS);
    outcomes.push(...history.outcomes);
    for (const [kind, log] of history.faults) faults.set(kind, [...(faults.get(kind) ?? []), log]);
  }
  const shortest = (logs: string[][]) => logs.toSorted((one, other) => one.length - other.length)[0];
  const reports = [...faults].map(([kind, logs]) =>
    [`${kind}, in ${logs.length} histories`, ...shortest(logs)].join('\n  '),
  );
  expect.soft(reports.sort().join('\n')).toBe('');

  // A history in which nothing is approved, or nothing refused, proves nothing.
  const isRare = (wanted: string) => outcomes.filter((outcome) => outcome === wanted).length < Math.floor(RUNS / 10);
  expect(OUTCOMES.filter(isRare), 'outcomes that hardly occurred').toEqual([]);
});
