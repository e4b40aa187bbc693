import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { BUILT_IN_BUDGETS, STATEFUL_SETS } from '../../src/kube/resources.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../src/topology/zone.js';
import { useCluster, ZONES } from '../support/cluster.js';
import { GUARDED, UNGUARDED, VALUES } from './support/contenders.js';
import { reportRatios, timed } from './support/figures.js';

const cluster = useCluster({ values: VALUES });
const PODS = 300;
const START_MS = 500;
const RETRY_MS = 50;

async function drain(labels: object, addBudget) {
  const ns = await cluster.namespace(labels);
  for (const zone of ZONES) {
    const matchLabels = { app: 'kafka', zone };
    const template = podTemplate(matchLabels, { nodeSelector: { [ZONE_LABEL]: zone } });
    const spec = {
      replicas: PODS / 3,
      selector: { matchLabels },
      template,
      serviceName: 'kafka',
      podManagementPolicy: 'Parallel',
    };
    await ns.create(STATEFUL_SETS, `kafka-${zone}`, { spec });
  }
  await ns.untilReady(PODS);
  await addBudget(ns);
  ns.behave(() => ({ startMs: START_MS }));
  const witness = await ns.witness();

  // Both get the same patient caller, which offers a zone's pods together only once its first has been accepted.
  const evictSoon = async (name: string) => {
    while ((await ns.evict(name)).code !== 201) await sleep(RETRY_MS);
  };
  const milliseconds = await timed(async () => {
    for (const zone of ZONES) {
      let left = Array.from({ length: PODS / 3 }, (_unused, ordinal) => `kafka-${zone}-${ordinal}`);
      for (let batch = 1; left.length > 0;) {
        await evictSoon(left.shift());
        const answers = await Promise.all(left.slice(0, batch).map((name) => ns.evict(name)));
        left = left.filter((_name, index) => answers[index]?.code !== 201);
        batch = answers.every(({ code }) => code === 201) ? PODS : 1;
      }
    }
    await ns.untilReady(PODS);
  });
  expect(witness.mostZonesDown).toBe(1);
  return milliseconds;
}

test(`evicting ${PODS} pods in three zones`, async () => {
  const spec = { maxUnavailable: 1, selector: { matchLabels: { app: 'kafka' } } };
  const times = {
    Zonewarden: await drain(GUARDED, (ns) => ns.budget()),
    'built-in budget of one': await drain(UNGUARDED, (ns) => ns.create(BUILT_IN_BUDGETS, 'kafka', { spec })),
  };
  const ratios = reportRatios(`Evicting ${PODS} pods that each take ${START_MS} ms to start`, times, 'Zonewarden');
  expect(ratios['built-in budget of one']).toBeGreaterThan(1);
});
