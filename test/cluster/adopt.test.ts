import { afterAll, beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { exampleOf } from '../../scripts/reference/recipes.mjs';
import { RECIPES } from '../../src/adopt/recipes.js';
import { BUILT_IN_BUDGETS, DEPLOYMENTS, JOBS } from '../../src/kube/resources.js';
import { Installation } from '../../src/sandbox/installation.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../src/topology/zone.js';
import { addBuiltIn, addDeployment, addSet, adopt, findingsIn } from '../support/adoption.js';
import { Cluster, startSandbox, ZONES } from '../support/cluster.js';
import { addOwnerKind } from '../support/owners.js';

// Zonewarden is installed only halfway through this file.
const cluster = new Cluster();
beforeAll(async () => {
  cluster.sandbox = await startSandbox();
  for (const zone of ZONES) await cluster.sandbox.addNode(`${zone}1`, { [ZONE_LABEL]: zone });
});
afterAll(() => cluster.sandbox?.stop());

const printed: string[] = [];
const vouch = (ns, ...names: string[]) => names.map((name) => `--zone-aware=${ns.name}/${name}`);
const specsOf = ({ budgets }) => budgets.map(({ spec }) => spec);
const nothing = (why: string) => ({ budgets: [], remove: [], advice: [expect.stringContaining(why)] });

test('with no install and only the right to read, it judges each workload and built-in budget', async () => {
  const ns = await cluster.namespace({});
  const sets = {
    kafka: 'aabbcc',
    etcd: 'aaabc',
    pair: 'ab',
    frozen: 'abc',
    twice: 'abc',
    pg: 'abc',
    roomy: 'aaabbbccc',
  };
  for (const [name, zones] of Object.entries(sets)) await addSet(ns, name, zones);
  await addDeployment(ns, 'web', 1);
  await addDeployment(ns, 'wiki', 2, { strategy: { type: 'Recreate' } });
  for (const name of ['kafka', 'etcd', 'twice', 'ghost']) await addBuiltIn(ns, name);
  await addBuiltIn(ns, 'again', undefined, { app: 'twice' });
  await addBuiltIn(ns, 'frozen', { maxUnavailable: 0 });
  await addBuiltIn(ns, 'web', { minAvailable: 1 });
  await addBuiltIn(ns, 'roomy', { minAvailable: 7 });
  await addBuiltIn(ns, 'primary', { maxUnavailable: 1 }, { 'statefulset.kubernetes.io/pod-name': 'pg-0' });
  await ns.untilReady(34);

  expect(await findingsIn(ns)).toMatchObject({
    kafka: { evidence: 'none', ...nothing(`--zone-aware ${ns.name}/kafka`) },
    roomy: nothing('nothing shows that its copies'),
  });
  expect((await cluster.zonewarden(['adopt', '-n', ns.name, '--zone-aware=kafka'])).stderr).toContain('NAMESPACE/NAME');
  const vouched = vouch(ns, 'kafka', 'twice', 'roomy', 'pg');
  const found = await findingsIn(
    ns,
    ...vouched,
    '--kubeconfig',
    await cluster.kubeconfigWith(ns.name, ['get', 'list']),
  );
  expect(found).toMatchObject({
    kafka: { zones: { a: 2, b: 2, c: 2 }, left: 4, wavesToday: 6, wavesProposed: 3, remove: ['kafka'] },
    etcd: nothing('would leave 2 of 5 pods, and a majority is 3. Spread them first'),
    pair: nothing('would leave 1 of 2 pods, and a majority is 2. They are as even as 3 zones can hold them'),
    ghost: nothing('selects no pod'),
    frozen: {
      ...nothing('forbids every eviction'),
      wavesToday: 'never',
      warnings: [expect.stringContaining('frozen can never')],
    },
    again: { wavesToday: 'never', wavesProposed: 3, remove: ['again', 'twice'] },
    web: {
      wavesToday: 'never',
      wavesProposed: 1,
      remove: ['web'],
      budgets: [{ spec: { replaceFirst: true, maxUnavailable: 0 } }],
    },
    roomy: { wavesToday: 5, wavesProposed: 6, budgets: [{ spec: { minAvailable: 7 } }] },
    pg: { remove: [], advice: [expect.stringContaining('Keep PodDisruptionBudget primary')] },
  });
  const usual = { maxUnavailable: '100%' };
  expect(specsOf(found.kafka)).toEqual([
    { selector: { matchLabels: { app: 'kafka' } }, minAvailable: 'Majority', ...usual },
  ]);
  expect(specsOf(found.wiki)).toEqual([{ selector: { matchLabels: { app: 'wiki' } }, minAvailable: '50%', ...usual }]);
  expect(await adopt(ns, ...vouched)).toMatch(/\/kafka +a=2, b=2, c=2 +4 of 6 +6 +3 +vouched for\n/);
  printed.push(await adopt(ns, ...vouched, '-o', 'yaml'));
  expect(printed.at(-1)).toContain('# Remove PodDisruptionBudget kafka once');
});

test('a built-in budget over several workloads gives each a floor, and one StatefulSet a zone counts as one', async () => {
  const ns = await cluster.namespace({});
  for (const name of ['masters', 'data']) await addSet(ns, name, 'abc', { system: 'search' });
  for (const zone of ZONES) await addSet(ns, `cache-zone-${zone}`, zone + zone, { system: 'cache' });
  for (const [name, zone] of [
    ['shop-redis', 'a'],
    ['shop-mongo', 'b'],
    ['shop-mysql', 'c'],
  ])
    await addSet(ns, name, zone + zone, { system: 'mixed' });
  for (const system of ['search', 'mixed']) await addBuiltIn(ns, system, undefined, { system });
  await ns.untilReady(18);

  expect(await findingsIn(ns, ...vouch(ns, 'data'))).toMatchObject({
    cache: { evidence: 'none', budgets: [{ spec: { maxUnavailable: 1 } }] },
    search: nothing('nothing shows'),
  });
  const found = await findingsIn(ns, ...vouch(ns, 'cache', 'mixed', 'search'));
  expect(Object.keys(found)).toEqual(['cache', 'mixed', 'search']);
  expect(specsOf(found.cache)).toMatchObject([
    { selector: { matchLabels: { system: 'cache' } }, minAvailable: 'Majority' },
  ]);
  expect(found.mixed).toMatchObject(nothing('would leave 0 of 2 pods of shop-mongo'));
  expect(specsOf(found.search).map(({ selector }) => selector.matchLabels)).toEqual([
    { system: 'search' },
    { app: 'data' },
    { app: 'masters' },
  ]);
  printed.push(await adopt(ns, '-o', 'yaml'));
});

test("it asks known systems only what they can answer, and converts AWS's and Grafana's zone budgets", async () => {
  const ns = await cluster.namespace({});
  const aws = await addOwnerKind(cluster, 'ZoneDisruptionBudget', false, { group: 'zonecontrol.k8s.aws' });
  const grafana = await addOwnerKind(cluster, 'ZoneAwarePodDisruptionBudget', false, {
    group: 'rollout-operator.grafana.com',
  });
  await addSet(ns, 'es', 'abc', { 'elasticsearch.k8s.elastic.co/cluster-name': 'on' });
  await addSet(ns, 'db', 'abc', { 'cnpg.io/cluster': 'db', 'cnpg.io/podRole': 'instance' }, 9187);
  const strimzi = (name: string) => ({ 'strimzi.io/cluster': name, 'strimzi.io/name': `${name}-kafka` });
  await addSet(ns, 'mute', 'abc', strimzi('mute'));
  await addSet(ns, 'jmx', 'abc', strimzi('jmx'), 9404);
  await addSet(ns, 'zookeeper', 'abc');
  for (const name of ['db', 'es', 'mute', 'jmx', 'zookeeper']) await addBuiltIn(ns, name);
  // Each is spread over the real zones, and has a label that the others' owners do not select by.
  for (const zone of ZONES) {
    const labels = { 'rollout-group': 'loki', name: `loki-zone-${zone}`, 'topology.kubernetes.io/region': 'eu' };
    await addSet(ns, labels.name, 'abc', labels);
  }
  await addSet(ns, 'queue', 'aabbcc');
  await ns.create(aws, 'queue', { spec: { selector: { matchLabels: { app: 'queue' } }, maxUnavailable: '20%' } });
  for (const zone of ZONES) await addSet(ns, `ingester-zone-${zone}`, zone.repeat(3), { group: 'ingester' });
  for (const zone of ['a', 'b']) await addSet(ns, `astride-zone-${zone}`, 'abc', { group: 'astride' });
  for (const group of ['ingester', 'astride'])
    await ns.create(grafana, group, { spec: { selector: { matchLabels: { group } }, maxUnavailablePercentage: 50 } });
  await ns.untilReady(45);

  expect(await findingsIn(ns)).toMatchObject({
    on: nothing('a Secret'),
    'mute-kafka': nothing('set metricsConfig'),
    'jmx-kafka': {
      evidence: 'copies',
      remove: ['jmx'],
      budgets: [{ spec: { copies: [{ httpGet: { port: 9404 } }] } }],
    },
    zookeeper: { evidence: 'majority', remove: ['zookeeper'] },
    loki: { evidence: 'own zones', budgets: [{ spec: { zoneLabel: 'name', maxUnavailable: '100%' } }] },
    db: { remove: [], budgets: [{ spec: { maxUnavailable: 1, checks: [{ name: 'lag' }] } }] },
    queue: { wavesToday: 3, budgets: [{ spec: { maxUnavailable: 2 } }] },
    ingester: { wavesToday: 9, budgets: [{ spec: { maxUnavailable: 1 } }] },
    astride: { budgets: [{ spec: { zoneLabel: 'app' } }] },
  });
  printed.push(await adopt(ns, '-o', 'yaml'));
  expect(printed.at(-1)).not.toContain('region');
  for (const { definition } of [aws, grafana]) await cluster.client.delete(definition);
});

test("surge pods, Jobs, a role's own floor and labels that look like numbers mislead it in nothing", async () => {
  const ns = await cluster.namespace({});
  const es = (role: string) => ({
    'elasticsearch.k8s.elastic.co/cluster-name': '0x1f',
    [`elasticsearch.k8s.elastic.co/node-${role}`]: 'true',
  });
  await addSet(ns, 'data', 'aaabbbccc', es('data'));
  await addSet(ns, 'masters', 'abc', es('master'));
  await addBuiltIn(ns, 'data', { minAvailable: 7 });
  await addBuiltIn(ns, 'masters');
  await addSet(ns, 'db', 'abc');
  await addDeployment(ns, 'odd', 1, {
    selector: { matchLabels: { a: '0X1F', b: '1_000' } },
    template: podTemplate({ a: '0X1F', b: '1_000' }),
  });
  await ns.create(JOBS, 'backup', { spec: { template: podTemplate({ app: 'db' }, { restartPolicy: 'Never' }) } });
  const on = (app: string, nodeSelector: object) => ({ template: podTemplate({ app }, { nodeSelector }) });
  await addDeployment(ns, 'rolling', 2, on('rolling', { [ZONE_LABEL]: 'a' }));
  await addDeployment(ns, 'pinned', 1, on('pinned', { 'kubernetes.io/hostname': 'a1' }));
  await ns.untilReady(20);
  ns.holdReplacements();
  await ns.patch(DEPLOYMENTS, 'rolling', { spec: on('rolling', { [ZONE_LABEL]: 'b' }) });
  await expect.poll(async () => (await ns.pods()).filter(({ node }) => node)).toHaveLength(21);

  const found = await findingsIn(ns, ...vouch(ns, '0x1f'));
  expect(Object.keys(found).sort()).toEqual(['0x1f', 'db', 'odd', 'rolling']);
  expect(specsOf(found['0x1f']).map(({ minAvailable }) => minAvailable)).toEqual(['Majority', 'Majority', 7]);
  expect(specsOf(found.db)[0].selector.matchExpressions).toMatchObject([{ operator: 'DoesNotExist' }]);
  expect(found.rolling).toMatchObject(nothing('would leave 0 of 2'));
  printed.push(await adopt(ns, '-o', 'yaml'));
});

test('once installed, the API server accepts all that was printed, and every recipe', async () => {
  cluster.installation = await Installation.create(cluster.sandbox);
  await cluster.installation.startReplicas(1);
  expect(printed).toHaveLength(4);
  const recipes = RECIPES.flatMap(exampleOf).map((budget) => stringify(budget));
  for (const yaml of [...printed, recipes.join('---\n')])
    expect(
      await cluster.sandbox.kubectl(['apply', '--dry-run=server', '--validate=strict', '-f', '-'], yaml),
    ).toContain('created');
});

test('following the guide drains mixed workloads at least five times sooner, with none less protected', async () => {
  const ns = await cluster.namespace({});
  const wanted = { kafka: 45, zookeeper: 3, api: 6, web: 2 };
  await addSet(ns, 'kafka', 'abc'.repeat(15));
  await addSet(ns, 'zookeeper', 'abc');
  await addDeployment(ns, 'api', 6);
  await addDeployment(ns, 'web', 2);
  for (const name of Object.keys(wanted)) await addBuiltIn(ns, name);
  await addDeployment(ns, 'single', 1);
  await ns.untilReady(57);
  const today = await findingsIn(ns, ...vouch(ns, 'kafka'));
  expect([today.web, today.single].map((each) => specsOf(each)[0].replaceFirst)).toEqual([undefined, true]);

  expect((await ns.kubectl(['apply', '-f', '-'], await adopt(ns, ...vouch(ns, 'kafka'), '-o', 'yaml'))).code).toBe(0);
  const holds = async (name: string, type: string) =>
    (await ns.status(name))?.conditions?.find((each) => each.type === type)?.status;
  for (const { name, remove } of Object.values(today)) {
    for (const type of ['Enforced', 'FailsClosed', 'PodsSelected', 'OwnersCounted'])
      await expect.poll(() => holds(name, type)).toBe('True');
    for (const each of remove) await ns.delete(BUILT_IN_BUDGETS, each);
    const problems = async () => (await ns.status(name)).conditions.filter(({ status }) => status === 'False');
    await expect.poll(problems).toEqual([]);
  }
  await ns.kubectl(['delete', 'deployment,zdb', 'single']);
  await expect.poll(() => ns.pods()).toHaveLength(56);
  expect(Object.values(await findingsIn(ns))).toMatchObject(Array(4).fill(nothing('it has the zone budget')));

  // Time is counted in waves: no replacement turns Ready until every eviction that can pass has passed.
  const originals = await ns.pods();
  const isUp = (pod) => pod.ready && !pod.terminatingSince;
  const stillThere = async () =>
    (await ns.pods()).filter((pod) => isUp(pod) && originals.some(({ uid }) => uid === pod.uid));
  let waves = 0;
  for (let left = originals; left.length > 0; left = await stillThere()) {
    expect(++waves).toBeLessThanOrEqual(today.kafka.wavesToday / 5);
    ns.holdReplacements();
    for (const { name } of left) await ns.evict(name);
    const up = (await ns.pods()).filter(isUp);
    for (const [app, pods] of Object.entries(wanted)) {
      expect(up.filter(({ labels }) => labels.app === app).length).toBeGreaterThanOrEqual(
        app === 'web' ? 1 : Math.floor(pods / 2) + 1,
      );
      const gone = left.filter((pod) => pod.labels.app === app && !up.some(({ uid }) => uid === pod.uid));
      expect(new Set(gone.map(({ node }) => node)).size).toBeLessThanOrEqual(1);
    }
    ns.releaseReplacements();
    for (const name of Object.keys(wanted))
      await expect
        .poll(() => ns.status(name))
        .toMatchObject({ disruptedZones: 'none', healthyPods: expect.any(Number) });
    await expect.poll(() => ns.reserved()).toEqual([]);
    await expect.poll(async () => (await ns.pods()).every(isUp)).toBe(true);
  }

  await ns.untilReady(56);
  await cluster.installation.killAll();
  expect(await ns.evict('kafka-0')).toMatchObject({ code: 500 });
});
