import { expect, test } from 'vitest';
import { ROUTES } from '../../src/feature/feature.js';
import {
  BUILT_IN_BUDGETS,
  DEPLOYMENTS,
  NODES,
  pathOf,
  PODS,
  SERVICES,
  ZONE_BUDGETS,
} from '../../src/kube/resources.js';
import { freePort, LOOPBACK } from '../../src/sandbox/ports.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { isLeaving, REPLACING } from '../../src/topology/pod.js';
import { ZONE_LABEL } from '../../src/topology/zone.js';
import { ApiProxy } from '../support/api-proxy.js';
import { useCluster } from '../support/cluster.js';
import { onTestFinished } from '../support/current-test.js';
import { serve } from '../support/pod-processes.js';
import { randomSource } from '../support/random.js';
import { evictionReview, post, reviewer, storedCertificates } from '../support/review.js';

const cluster = useCluster({ values: { budgets: { reservationSeconds: 8 } } });
const port = await freePort();
const labels = { app: 'web' };
const SLICES = { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', plural: 'endpointslices' };
const HPAS = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler', plural: 'horizontalpodautoscalers' };
const WAITS = { code: 429, message: expect.stringContaining('replacement') };

async function web(replicas = 1, spec = {}, budget = {}) {
  const ns = await cluster.namespace();
  await ns.create(DEPLOYMENTS, 'web', {
    spec: { replicas, selector: { matchLabels: labels }, template: podTemplate(labels), ...spec },
  });
  await ns.untilReady(replicas);
  await ns.budget('web', { maxUnavailable: 0, minAvailable: '100%', replaceFirst: true, ...budget });
  const live = async () => (await ns.pods()).filter((pod) => !isLeaving(pod));
  const letOut = async () => (await live()).filter((pod) => REPLACING in pod.labels);
  const isTidy = async (count: number) => {
    const pods = await live();
    return (
      pods.length === count &&
      pods.every((pod) => pod.ready && !Object.keys(pod.labels).some((key) => key.startsWith('zonewarden.io/')))
    );
  };
  return { ns, live, letOut, isTidy, first: (await live())[0] };
}

/** The fewest that any version in a watch of the namespace showed. */
async function fewest(ns, resource, count: (object) => number) {
  const counts = new Map<string, number>();
  const seen = { fewest: Infinity };
  const version = await ns.client.each(pathOf(resource, ns.name), {}, (raw) =>
    counts.set(raw.metadata.uid, count(raw)),
  );
  const onLine = (line: string) => {
    const { type, object } = JSON.parse(line);
    counts.set(object.metadata.uid, type === 'DELETED' ? 0 : count(object));
    seen.fewest = Math.min(
      seen.fewest,
      [...counts.values()].reduce((sum, each) => sum + each),
    );
  };
  void ns.client
    .stream(`${pathOf(resource, ns.name)}?watch=1&resourceVersion=${version}`, 600_000, cluster.sandbox.signal, onLine)
    .catch(() => undefined);
  return seen;
}

const serving = ({ metadata, status }) =>
  Number(
    !metadata.deletionTimestamp &&
      status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') === true,
  );

test.each([
  ['kubectl drain', (node: string) => cluster.sandbox.tryKubectl(['drain', node])],
  ['zonewarden drain', (node: string) => cluster.zonewarden(['drain', node, '--timeout=1m'])],
])('%s moves a one-pod Deployment, whose Service always has a ready endpoint', async (_name, drain) => {
  const { ns, first, isTidy } = await web(1, { minReadySeconds: 1 }, { backstop: true });
  await expect.poll(() => ns.condition('ReplacesFirst', 'web')).toMatchObject({ status: 'True' });
  await ns.create(SERVICES, 'web', { spec: { selector: labels, ports: [{ port: 80 }] } });
  // As a kubelet does. Nothing calls these addresses.
  const giveAddresses = async () => {
    for (const [index, { name }] of (await ns.pods()).sort((left, right) => left.createdAt - right.createdAt).entries())
      await ns.client.mergePatch(pathOf(PODS, ns.name, name, 'status'), {
        status: { podIPs: [{ ip: `192.0.2.${index + 1}` }], podIP: `192.0.2.${index + 1}` },
      });
  };
  await giveAddresses();
  const ready = ({ endpoints }) => (endpoints ?? []).filter(({ conditions }) => conditions.ready).length;
  await expect.poll(async () => (await ns.client.list(pathOf(SLICES, ns.name))).map(ready)).toEqual([1]);
  const endpoints = await fewest(ns, SLICES, ready);
  ns.holdReplacements();
  expect((await cluster.zonewarden(['explain', `node/${first.node}`])).stdout).toMatch(
    /now\.\n[^]*starts its replacement/,
  );
  const drained = drain(first.node);
  await expect.poll(() => ns.pods()).toHaveLength(2);
  await giveAddresses();
  ns.releaseReplacements();
  expect(await drained).toMatchObject({ code: 0 });
  await expect.poll(() => isTidy(1)).toBe(true);
  expect([endpoints.fewest, (await ns.get(DEPLOYMENTS, 'web')).metadata.generation]).toEqual([1, 1]);
  await expect.poll(() => ns.status('web')).toMatchObject({ disruptedZones: 'none', healthyPods: 1 });
  await ns.client.mergePatch(pathOf(NODES, '', first.node), { spec: { unschedulable: false } });
  await ns.delete(DEPLOYMENTS, 'web');
});

test('races start one replacement a pod within maxSurge, a dry run starts none, and a built-in budget of 0 is met', async () => {
  const { ns, live, letOut, isTidy } = await web(4, { strategy: { rollingUpdate: { maxSurge: 2 } } });
  await ns.create(BUILT_IN_BUDGETS, 'web', { spec: { selector: { matchLabels: labels }, maxUnavailable: 0 } });
  const names = (await live()).map(({ name }) => name);
  await expect.poll(() => ns.condition('ReplacesFirst', 'web')).toMatchObject({ reason: 'BuiltInBudgetAllowsNone' });
  await ns.dryRun(names[0]);
  expect(await isTidy(4)).toBe(true);
  ns.holdReplacements();
  const pods = await fewest(ns, PODS, serving);
  const askAll = () => Promise.all([...names, ...names].map((name) => ns.evict(name)));
  await expect.poll(async () => [await askAll(), (await live()).length]).toEqual([Array(8).fill(WAITS), 6]);
  await askAll();
  expect([(await letOut()).length, (await live()).length]).toEqual([2, 6]);
  ns.releaseReplacements();
  await expect.poll(async () => (await askAll()).every(({ code }) => code === 404)).toBe(true);
  await expect.poll(() => isTidy(4)).toBe(true);
  expect(pods.fewest).toBe(4);
});

const ORDINARY = { maxUnavailable: '100%', minAvailable: 0 };
const newcomers = async (ns, known) => (await ns.pods()).filter(({ uid }) => !known.some((pod) => pod.uid === uid));

/** Asks until the pod has a replacement on a node, and gives that. */
async function startFor(ns, pod) {
  const known = await ns.pods();
  await expect
    .poll(async () => [await ns.evict(pod.name), (await newcomers(ns, known))[0]?.node])
    .toEqual([WAITS, expect.any(String)]);
  return (await newcomers(ns, known))[0];
}

test('a pod waits for its own replacement: not for a peer that recovers, nor for a stuck one of another', async () => {
  const { ns, live } = await web(3, { strategy: { rollingUpdate: { maxSurge: 2 } } }, { minAvailable: 2 });
  const [one, two, three] = await live();
  ns.holdReplacements();
  for (const { name } of [one, two]) await ns.setReady(name, false);
  await expect.poll(() => ns.status('web')).toMatchObject({ healthyPods: 1 });
  await startFor(ns, three);
  await ns.setReady(one.name, true);
  await expect.poll(() => ns.status('web')).toMatchObject({ healthyPods: 2 });
  expect(await ns.evict(three.name)).toEqual(WAITS);

  await ns.setReady(two.name, true);
  await ns.setReady((await startFor(ns, two)).name, true);
  await expect.poll(async () => [await ns.evict(three.name), (await ns.evict(two.name)).code]).toEqual([WAITS, 201]);
  expect(await ns.evict(three.name)).toEqual(WAITS);
  expect((await ns.pod(three.name)).labels).toMatchObject({ 'zonewarden.io/eviction-asked': 'true' });
});

test('a drain ends where replacements have nowhere to go, and a hard spread is kept', async () => {
  await cluster.sandbox.kubectl(['delete', 'zdb,pdb,deployments', '--all', '--all-namespaces']);
  await cluster.sandbox.kubectl(['delete', 'pods', '--all', '--all-namespaces', '--force']);
  const pinned = await web(2, { template: podTemplate(labels, { nodeSelector: { [ZONE_LABEL]: 'c' } }) }, ORDINARY);
  const topologySpreadConstraints = [
    { maxSkew: 1, topologyKey: ZONE_LABEL, whenUnsatisfiable: 'DoNotSchedule', labelSelector: { matchLabels: labels } },
  ];
  const spread = await web(3, { template: podTemplate(labels, { topologySpreadConstraints }) }, ORDINARY);
  await expect.poll(async () => (await spread.ns.condition('ReplacesFirst', 'web')).message).toContain('hard spread');
  expect(await pinned.ns.kubectl(['drain', 'c1', 'c2', '--dry-run=server', '--timeout=5s'])).toMatchObject({ code: 0 });
  expect(await cluster.zonewarden(['drain', 'c1', 'c2', '--uncordon', '--timeout=90s'])).toMatchObject({ code: 0 });
  await expect.poll(() => Promise.all([pinned.isTidy(2), spread.isTidy(3)])).toEqual([true, true]);
  expect((await spread.live()).map(({ node }) => node[0]).sort()).toEqual(['a', 'b', 'c']);
});

test.concurrent('the last step waits until the replacement passes the check', async () => {
  const { ns, first } = await web(1, {}, { checks: [{ name: 'up', httpGet: { port } }] });
  const giveAddress = ({ name }) =>
    ns.client.mergePatch(pathOf(PODS, ns.name, name, 'status'), { status: { podIP: LOOPBACK } });
  const server = await serve(LOOPBACK, port, (_request, response) => response.end());
  onTestFinished(() => server.stop());
  await giveAddress(first);
  ns.holdReplacements();
  const replacement = await startFor(ns, first);
  await ns.setReady(replacement.name, true);
  await expect.poll(async () => (await ns.evict(first.name)).message).toContain(`${replacement.name} has no address`);
  await giveAddress(replacement);
  await ns.evictEventually(first.name);
});

test.concurrent.for([
  ['the drain is abandoned', 1, async () => {}],
  ['the budget is deleted', 1, (ns) => ns.delete(ZONE_BUDGETS, 'web')],
  ['the Deployment is scaled to 0', 0, (ns) => ns.patch(DEPLOYMENTS, 'web', { spec: { replicas: 0 } })],
  ['the Deployment is deleted', 0, (ns) => ns.delete(DEPLOYMENTS, 'web')],
])('with a replacement that never turns Ready, nothing is left when %s', async ([, wanted, act]) => {
  const { ns, first, live, isTidy } = await web();
  ns.holdReplacements();
  expect(await ns.evict(first.name)).toEqual(WAITS);
  await expect.poll(live).toHaveLength(2);
  await act(ns);
  await expect.poll(() => isTidy(wanted)).toBe(true);
  expect((await live()).map(({ uid }) => uid)).toEqual([first.uid].slice(0, wanted));
});

test.concurrent('the old pod goes when its Deployment and budget are deleted in the foreground', async () => {
  const { ns, first, live } = await web();
  ns.behave((pod) => ({ startMs: Infinity, stopMs: pod.uid === first.uid ? 0 : Infinity }));
  expect(await ns.evict(first.name)).toEqual(WAITS);
  await expect.poll(live).toHaveLength(2);
  await ns.delete(ZONE_BUDGETS, 'web');
  await ns.delete(DEPLOYMENTS, 'web', { propagationPolicy: 'Foreground' });
  await expect.poll(live).toEqual([]);
});

test.concurrent(
  'one request is enough, and a Deployment that is scaled to 0 under a backstop loses its old pod',
  async () => {
    const [once, scaled] = [await web(), await web(1, {}, { backstop: true })];
    expect(await once.ns.evict(once.first.name)).toEqual(WAITS);
    scaled.ns.holdReplacements();
    await startFor(scaled.ns, scaled.first);
    await scaled.ns.patch(DEPLOYMENTS, 'web', { spec: { replicas: 0 } });
    await expect.poll(async () => (await scaled.ns.evict(scaled.first.name)).code).toBe(404);
    await expect.poll(() => once.ns.pod(once.first.name)).toBeUndefined();
    expect([await once.isTidy(1), await once.ns.events('ReplacementAbandoned')]).toEqual([true, []]);
  },
);

test.concurrent('an old pod that a built-in budget keeps says so, and goes once it has failed', async () => {
  const { ns, first, live } = await web();
  await ns.create(BUILT_IN_BUDGETS, 'web', { spec: { selector: { matchLabels: labels }, minAvailable: 1 } });
  ns.holdReplacements();
  expect(await ns.evict(first.name)).toEqual(WAITS);
  await expect.poll(live).toHaveLength(2);
  await ns.delete(DEPLOYMENTS, 'web');
  await expect.poll(() => ns.events('ReplacedPodLeft')).toHaveLength(1);
  await cluster.sandbox.kubelets.exit(first, 1);
  await expect.poll(() => ns.pods()).toEqual([]);
});

test.concurrent(
  'a replacement that is not available in time leaves it to the ordinary rule, which says why it refuses',
  async () => {
    const { ns, first, isTidy } = await web(1, { progressDeadlineSeconds: 2 }, { minAvailable: 0 });
    ns.holdReplacements();
    await expect
      .poll(async () => (await ns.evict(first.name)).message)
      .toMatch(/maxUnavailable is 0.*progressDeadlineSeconds/);
    await expect.poll(() => ns.events('ReplacementStuck')).toHaveLength(1);
    await ns.patch(ZONE_BUDGETS, 'web', { spec: { maxUnavailable: 1 } });
    await ns.evictEventually(first.name);
    await expect.poll(() => ns.status('web')).toMatchObject({ disruptedZones: first.node[0] });
    ns.releaseReplacements();
    await expect.poll(() => isTidy(1)).toBe(true);
    await expect.poll(() => ns.status('web')).toMatchObject({ disruptedZones: 'none' });
  },
);

test.concurrent('a guarded delete starts the replacement, and passes once that is available', async () => {
  const { ns, first, live, isTidy } = await web(1, {}, { guardDeletes: [{ kind: 'User', name: 'operator' }] });
  const remove = () => ns.kubectl(['delete', 'pod', first.name, '--as=operator', '--as-group=system:masters']);
  ns.holdReplacements();
  expect((await remove()).stderr).toContain('starts its replacement');
  await expect.poll(live).toHaveLength(2);
  expect((await remove()).code).toBe(1);
  ns.releaseReplacements();
  await expect.poll(remove).toMatchObject({ code: 0 });
  await expect.poll(() => isTidy(1)).toBe(true);
});

test.concurrent('a pod that may not be labelled goes by the ordinary rule', async () => {
  const { ns, first } = await web(1, {}, ORDINARY);
  const [apiVersion, metadata] = ['admissionregistration.k8s.io/v1', { name: ns.name }];
  const matchConstraints = {
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': ns.name } },
    resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods'] }],
  };
  const validations = [{ expression: 'object.metadata.labels == oldObject.metadata.labels', reason: 'Forbidden' }];
  await ns.client.create(`/apis/${apiVersion}/validatingadmissionpolicies`, {
    metadata,
    spec: { matchConstraints, validations },
  });
  await ns.client.create(`/apis/${apiVersion}/validatingadmissionpolicybindings`, {
    metadata,
    spec: { policyName: ns.name, validationActions: ['Deny'] },
  });
  await expect
    .poll(() => ns.kubectl(['label', 'pod', first.name, 'x=y', '--dry-run=server']))
    .toMatchObject({ code: 1 });
  expect(await ns.evict(first.name)).toMatchObject({ code: 201 });
});

test.concurrent(
  'a window holds before anything starts, and pods that cannot overlap keep the ordinary rule',
  async () => {
    const closed = await web(1, {}, { windows: [{ schedule: '0 0 29 2 *', duration: '1m' }] });
    expect((await closed.ns.evict(closed.first.name)).message).toContain('window');
    expect(await closed.isTidy(1)).toBe(true);

    const oneHost = {
      nodeSelector: { 'kubernetes.io/hostname': 'a1' },
      containers: [{ name: 'main', image: 'main', ports: [{ containerPort: 80, hostPort: 80 }] }],
    };
    const cases = [
      [await web(1, { strategy: { type: 'Recreate' } }), 'no surge'],
      [
        await web(1, {
          template: podTemplate(labels, oneHost),
          strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 1 } },
        }),
        'host-port-surge',
      ],
    ];
    for (const [{ ns, first }, why] of cases) {
      await expect
        .poll(() => ns.condition('ReplacesFirst', 'web'))
        .toMatchObject({ status: 'False', message: expect.stringContaining(why) });
      expect((await ns.evict(first.name)).message).toContain('maxUnavailable is 0');
    }
    const { ns, first } = await web();
    await ns.create(SERVICES, 'web', { spec: { selector: first.labels, ports: [{ port: 80 }] } });
    expect((await ns.evict(first.name)).message).toContain('maxUnavailable is 0');
  },
);

test.concurrent('the ServiceAccount may take the hash off only with its mark, and put back no other', async () => {
  const { ns, first } = await web();
  const label = async (...changes: string[]) =>
    (
      await ns.kubectl([
        'label',
        'pod',
        first.name,
        '--overwrite',
        '--dry-run=server',
        '--as=system:serviceaccount:zonewarden-system:zonewarden',
        ...changes,
      ])
    ).code;
  expect([
    await label('pod-template-hash-'),
    await label('pod-template-hash=x'),
    await label('app=x'),
    await label('pod-template-hash-', `${REPLACING}=x`),
  ]).toEqual([1, 1, 1, 0]);
});

test('a replica whose watch lags lets no pod go whose replacement is not Ready', async () => {
  const proxy = await ApiProxy.start(cluster.sandbox);
  const [other] = cluster.installation.replicas;
  const { ns, first, live, letOut, isTidy } = await web(1, {}, { guardDeletes: [{ kind: 'Group', name: 'team' }] });
  const lagging = await cluster.installation.startReplica({ apiPort: proxy.port });
  onTestFinished(() => lagging.daemon.kill());
  const review = await reviewer(ns);
  const lag = (kind: string) => (proxy.holds = ({ url, isWatch }) => isWatch && url.includes(`/${kind}?`));
  const ca = (await storedCertificates(cluster))['ca.crt'];
  const answers = async () => {
    const oldObject = await ns.get(PODS, first.name);
    const deletion = { operation: 'DELETE', subResource: '', oldObject, userInfo: { username: 'a', groups: ['team'] } };
    const { text } = await post(
      lagging,
      ca,
      ROUTES.delete,
      JSON.stringify(evictionReview(ns.name, first.name, deletion)),
    );
    return [await review(lagging, first.name), JSON.parse(text).response];
  };
  const [waits, passes] = [{ allowed: false, status: WAITS }, { allowed: true }];
  ns.holdReplacements();

  // It still takes the old pod for one that stays.
  lag('pods');
  await review(other, first.name);
  await expect.poll(letOut).toHaveLength(1);
  expect(await answers()).toMatchObject([waits, waits]);

  proxy.heal();
  ns.releaseReplacements();
  await expect.poll(answers).toMatchObject([passes, passes]);
  // It has not seen the replacement crash.
  lag('pods');
  const next = (await live()).find(({ uid }) => uid !== first.uid);
  await ns.setReady(next.name, false);
  expect(await answers()).toMatchObject([waits, waits]);

  proxy.heal();
  await ns.setReady(next.name, true);
  await expect.poll(answers).toMatchObject([passes, passes]);
  // It has not seen that two are wanted.
  lag('deployments');
  ns.holdReplacements();
  await ns.patch(DEPLOYMENTS, 'web', { spec: { replicas: 2 } });
  expect(await answers()).toMatchObject([waits, waits]);
  proxy.heal();
  ns.releaseReplacements();
  await ns.evictEventually(first.name);
  await expect.poll(() => isTidy(2)).toBe(true);
});

test('seeded evictions, rollouts, crashes and a real HPA leave no stray pod, and never the last', async () => {
  const random = randomSource(Number(process.env.SEED ?? 1));
  const { ns, live, isTidy } = await web(1, { revisionHistoryLimit: 0 });
  // Its bounds hold with no metrics.
  await ns.create(HPAS, 'web', {
    spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }, maxReplicas: 1 },
  });
  const pods = await fewest(ns, PODS, serving);
  ns.behave(() => ({ startMs: 600 }));
  let wanted = 1;
  for (let step = 1; step <= 16; step++) {
    const candidates = (await live()).filter(({ ready }) => ready);
    const { name } = candidates[random(candidates.length)];
    const until = performance.now() + random(1200);
    await expect.poll(async () => (await ns.evict(name)).code !== 429 || performance.now() > until).toBe(true);
    const roll = random(4);
    if (roll === 0)
      await ns.patch(DEPLOYMENTS, 'web', { spec: { template: { metadata: { annotations: { step: `${step}` } } } } });
    if (roll === 1)
      await ns.patch(HPAS, 'web', { spec: { minReplicas: (wanted = 1 + random(3)), maxReplicas: wanted } });
    if (step % 8 === 0) {
      await cluster.restart();
    }
  }
  await expect.poll(() => isTidy(wanted), { timeout: 90_000 }).toBe(true);
  expect(pods.fewest).toBeGreaterThan(0);
});

test('cleanup puts back a pod that was being replaced', async () => {
  const { ns, first, live, isTidy } = await web();
  ns.holdReplacements();
  await expect.poll(async () => [await ns.evict(first.name), (await live()).length]).toEqual([WAITS, 2]);
  await cluster.installation.killAll();
  expect((await cluster.zonewarden(['cleanup'])).stdout).toContain('Ended the replacement of 1 pod');
  await expect.poll(() => isTidy(1)).toBe(true);
  expect((await live())[0].uid).toBe(first.uid);
});
