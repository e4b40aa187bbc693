import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Sabotage } from './support/replica.js';
import { Simulation } from './support/simulation.js';

const SEED = Number(process.env.SEED ?? 20_261_225);
const RUNS = Number(process.env.RUNS ?? 50);

const scenarios = (fixed = {}) =>
  fc.record({
    seed: fc.noBias(fc.integer()),
    kind: fc.constantFrom('statefulSet', 'deployment', 'roaming', 'bare'),
    replicas: fc.integer({ min: 1, max: 3 }),
    podsPerZone: fc.integer({ min: 2, max: 4 }),
    maxUnavailable: fc.constantFrom(1, 2, '50%', '100%'),
    maxDisruptedZones: fc.constantFrom(1, 1, 1, 2),
    minAvailable: fc.constantFrom(undefined, undefined, 'Majority', '80%', 5),
    ...fixed,
  });

function forAll(arbitrary, numRuns: number, sabotage: Sabotage | undefined, check) {
  const property = fc.asyncProperty(arbitrary, async (scenario) => {
    const simulation = new Simulation(scenario, sabotage);
    try {
      await check(simulation, scenario);
    } finally {
      simulation.close();
    }
  });
  return fc.assert(property, { seed: SEED, numRuns, endOnFailure: true, includeErrorInReport: true });
}

test('no interleaving of replicas, lagging watches, conflicts and crashes breaks the rule', async () => {
  let evictions = 0;
  await forAll(scenarios(), RUNS, undefined, async (simulation) => {
    await simulation.storm(2500);
    evictions += simulation.evicted.length;
    expect(await simulation.leftovers()).toEqual([]);
  });
  // An approver that refused everything would never break the rule.
  expect(evictions).toBeGreaterThan(RUNS * 5);
});

test.each(['write precondition', 'live read', 'version check when settling'] as const)(
  'without the %s, the rule is broken',
  async (sabotage) => {
    await expect(forAll(scenarios(), 600, sabotage, (simulation) => simulation.storm(2500))).rejects.toThrow(
      'the rule is broken',
    );
  },
);

function everyZoneGetsItsTurn(hog: string, sabotage?: Sabotage) {
  const contended = scenarios({
    maxUnavailable: fc.constant('100%'),
    maxDisruptedZones: fc.constant(1),
    minAvailable: fc.constant(undefined),
  });
  return forAll(contended, 16, sabotage, async (simulation) => {
    await simulation.storm(300);
    expect(await simulation.starved(hog, 20), 'zones that got no turn').toEqual([]);
    expect(await simulation.leftovers()).toEqual([]);
  });
}

test.each(['stream', 'retries'])('every zone gets its turn when one hogs the budget (%s)', async (hog) => {
  await expect(everyZoneGetsItsTurn(hog)).resolves.toBeUndefined();
});

test.each(['stream', 'retries'])('without turns, a hog starves the other zones (%s)', async (hog) => {
  await expect(everyZoneGetsItsTurn(hog, 'turns')).rejects.toThrow('zones that got no turn');
});
