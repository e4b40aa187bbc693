import { expect, test } from 'vitest';
import { BUILT_IN_BUDGETS, PODS, ZONE_LEDGERS } from '../../../src/kube/resources.js';
import { ACCEPTED, refused } from '../../support/answers.js';
import { addOtherWebhook } from '../../support/other-webhook.js';
import { reviewer } from '../../support/review.js';
import { cluster } from './cluster.js';

async function kafka(spec = {}, replicas = 6) {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', replicas);
  await ns.budget('kafka', spec);
  return ns;
}

async function addBuiltInBudget(ns, name: string, maxUnavailable: number, selector: object) {
  await ns.create(BUILT_IN_BUDGETS, name, { spec: { maxUnavailable, selector: { matchLabels: selector } } });
  await expect.poll(async () => (await ns.get(BUILT_IN_BUDGETS, name)).status.expectedPods).toBeGreaterThan(0);
}

test('simultaneous evictions in different zones let exactly one zone go, race after race', async () => {
  const ns = await kafka();
  const witness = await ns.witness();
  for (let race = 0; race < 6; race++) {
    ns.holdReplacements();
    const answers = await Promise.all([0, 1, 2, 3, 4, 5].map((index) => ns.evict(`kafka-${(index + race) % 6}`)));
    const winners = answers.flatMap(({ code }, index) => (code === 201 ? (index + race) % 3 : []));
    expect(winners).toEqual([winners[0], winners[0]]);
    expect(answers.filter(({ code }) => code === 429)).toHaveLength(4);
    ns.releaseReplacements();
    await expect.poll(() => ns.reserved()).toEqual([]);
    await ns.untilSeen();
  }
  expect(witness.mostZonesDown).toBe(1);
});

test('two replicas asked at the same moment never both approve, and a deleted ledger is made again', async () => {
  const ns = await kafka();
  const review = await reviewer(ns);
  const [first, second] = cluster.installation.replicas;
  for (let race = 0; race < 100; race++) {
    const verdicts = await Promise.all([review(first, 'kafka-0'), review(second, 'kafka-1')]);
    expect(verdicts.filter(({ allowed }) => allowed)).toHaveLength(1);
    await ns.delete(ZONE_LEDGERS, 'zonewarden');
    await expect
      .poll(() => cluster.metric(new RegExp(`^zonewarden_reservations.*"${ns.name}"`)), { interval: 5 })
      .toBe(0);
  }
});

test('an approval still in flight survives kill -9 of every replica', async () => {
  const ns = await kafka();
  const review = await reviewer(ns);
  expect(await review(cluster.installation.replicas[0], 'kafka-0')).toMatchObject({ allowed: true });

  await cluster.restart();
  expect(await ns.pod('kafka-0')).toMatchObject({ ready: true, terminatingSince: undefined });
  expect(await ns.evict('kafka-1')).toEqual(refused(/zone a is disrupted \(kafka-0 being evicted/));
  expect(await ns.evict('kafka-0')).toEqual(ACCEPTED);
  await ns.evictEventually('kafka-1');
});

test('a retry changes the ledger, and its pod is charged once', async () => {
  const ns = await kafka({ maxUnavailable: 1 });
  const review = await reviewer(ns);
  const versions = new Set();
  for (const replica of cluster.installation.replicas) {
    expect(await review(replica, 'kafka-0')).toMatchObject({ allowed: true });
    versions.add((await ns.ledger()).metadata.resourceVersion);
  }

  const { uid, resourceVersion, labels, node } = await ns.pod('kafka-0');
  const owner = { kind: 'StatefulSet', name: 'kafka', generation: 1 };
  expect(versions.size).toBe(2);
  expect((await ns.ledger()).spec.reservations).toMatchObject([
    { name: 'kafka-0', uid, podVersion: resourceVersion, labels, node, owner },
  ]);
});

test('an unready pod is recorded too, so its zone stays held if it turns Ready before it goes', async () => {
  const ns = await kafka();
  await ns.setReady('kafka-0', false);
  expect(await (await reviewer(ns))(cluster.installation.replicas[0], 'kafka-0')).toMatchObject({ allowed: true });
  await ns.setReady('kafka-0', true);
  await expect.poll(() => ns.evict('kafka-1')).toEqual(refused(/zone a is disrupted \(kafka-0 being evicted/));
});

test.each([
  ['the query', { query: '?dryRun=All' }],
  ['the body, as kubectl drain sends it', { deleteOptions: { dryRun: ['All'] } }],
])('a dry run in %s gives the true verdict and holds nothing', async (_where, options) => {
  const ns = await kafka();
  ns.holdReplacements();
  for (const name of ['kafka-0', 'kafka-1', 'kafka-2']) expect(await ns.evict(name, options)).toEqual(ACCEPTED);
  expect(await ns.ledger()).toBeUndefined();

  expect(await ns.evict('kafka-1')).toEqual(ACCEPTED);
  expect(await ns.evict('kafka-0', options)).toEqual(refused(/zone b is disrupted/));
  expect(await ns.evict('kafka-4', options)).toEqual(ACCEPTED);
  expect(await ns.reserved()).toEqual(['kafka-1']);
  expect(await ns.events('EvictionRefused')).toEqual([]);
});

test('kubectl drain --dry-run=server holds no zone', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('dry');
  await ns.budget('dry');
  const result = await ns.kubectl([
    'drain',
    'a1',
    'a2',
    'b1',
    'b2',
    '--dry-run=server',
    '--pod-selector=app=dry',
    '--timeout=20s',
  ]);

  expect(result.code).toBe(0);
  expect(result.stdout).toContain('dry-1 (server dry run)');
  expect(await ns.ledger()).toBeUndefined();
});

test('an unselected, absent, terminating or mismatched pod writes nothing, and the API server answers', async () => {
  const ns = await kafka({ maxUnavailable: 0 });
  await ns.statefulSet('other', 1);
  ns.behave(() => ({ stopMs: Infinity }));
  await ns.delete(PODS, 'kafka-2');

  expect(await ns.evict('other-0')).toEqual(ACCEPTED);
  expect(await ns.evict('kafka-99')).toMatchObject({ code: 404 });
  await ns.evictEventually('kafka-2');
  expect(await ns.evict('kafka-0', { deleteOptions: { preconditions: { uid: 'another' } } })).toMatchObject({
    code: 409,
  });
  expect(await ns.evict('kafka-0', { deleteOptions: { preconditions: { resourceVersion: '1' } } })).toMatchObject({
    code: 409,
  });
  expect(await ns.ledger()).toBeUndefined();
});

test('a pod that a built-in budget blocks holds no zone', async () => {
  const ns = await kafka();
  await addBuiltInBudget(ns, 'pinned', 0, { 'statefulset.kubernetes.io/pod-name': 'kafka-0' });

  expect(await ns.evict('kafka-0')).toEqual(
    refused(/budget kafka: PodDisruptionBudget pinned allows no more .* zone a/),
  );
  expect(await ns.ledger()).toBeUndefined();
  expect(await ns.evict('kafka-1')).toEqual(ACCEPTED);
});

test('a burst reserves no more than a built-in budget has room for', async () => {
  const ns = await kafka({}, 12);
  await addBuiltInBudget(ns, 'one', 1, { app: 'kafka' });
  await expect.poll(() => ns.dryRun('kafka-0')).toEqual(ACCEPTED);
  ns.holdReplacements();
  const answers = await Promise.all([0, 3, 6, 9].map((ordinal) => ns.evict(`kafka-${ordinal}`)));

  expect(answers.map(({ code }) => code).sort((left, right) => left - right)).toEqual([201, 429, 429, 429]);
  expect(await ns.reserved()).toHaveLength(1);
});

test('evictions that arrive together share writes', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 30, { zones: ['a'] });
  await ns.budget('kafka', { minAvailable: 0 });
  const review = await reviewer(ns);
  const { replicas } = cluster.installation;
  const verdicts = await Promise.all((await ns.pods()).map(({ name }, index) => review(replicas[index % 2], name)));

  expect(verdicts.filter(({ allowed }) => allowed)).toHaveLength(30);
  expect(await ns.reserved()).toHaveLength(30);
  expect((await ns.ledger()).metadata.generation).toBeLessThan(20);
});

test('a pod that another webhook blocks does not hold its zone for ever', async () => {
  await cluster.installation.upgrade({ budgets: { reservationSeconds: 3, turnSeconds: 8 } });
  const ns = await kafka();
  await addOtherWebhook(ns, (pod) => (pod === 'kafka-0' ? 500 : undefined));
  expect(await ns.evict('kafka-0')).toMatchObject({ code: 500 });
  expect(await ns.evict('kafka-1')).toEqual(refused(/zone a is disrupted \(kafka-0 being evicted/));

  // Left alone, the reservation expires.
  await expect.poll(() => ns.reserved()).toEqual([]);

  // Retried without end, it yields to the zone that has waited.
  const blockedAnswers = new Set();
  await expect
    .poll(async () => {
      blockedAnswers.add((await (await reviewer(ns))(cluster.installation.replicas[0], 'kafka-0')).status?.message);
      return ns.evict('kafka-1');
    })
    .toEqual(ACCEPTED);
  expect([...blockedAnswers]).toContain('budget kafka: zone b has waited long and goes next, so a must wait');
});
