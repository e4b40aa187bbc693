import { expect, test } from 'vitest';
import { ACCEPTED, refused } from '../support/answers.js';
import { ApiProxy } from '../support/api-proxy.js';
import { useCluster } from '../support/cluster.js';
import { reviewer } from '../support/review.js';
import { ON_DELETE, setImage, TestRollout } from '../support/rollout.js';

const cluster = useCluster({ replicas: 1, nodesPerZone: 1 });
const readiness = async ({ healthUrl }) => (await fetch(`${healthUrl}/readyz`)).text();
const deleteDefinition = (plural: string) => cluster.sandbox.kubectl(['delete', 'crd', `${plural}.zonewarden.io`]);

test('a deleted CRD makes only its own feature stale, says so, and keeps no new replica unready', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 3, { spec: ON_DELETE });
  await ns.budget();
  const rollout = await TestRollout.create(ns);
  await deleteDefinition('backoffpolicies');
  await cluster.installation.startReplica();

  const review = await reviewer(ns);
  for (const replica of cluster.installation.replicas) {
    await expect.poll(() => readiness(replica)).toMatch(/^ok\nbackoff has a stale view of backoffpolicies \(.*\)\n$/);
    await expect.poll(() => replica.daemon.log()).toMatch(/"feature":"backoff".*backoffpolicies.*"view is stale"/);
    expect(await review(replica, 'kafka-0', { dryRun: true })).toMatchObject({ allowed: true });
  }
  expect(await cluster.metric(/^zonewarden_feature_view_age_seconds.*"backoff"/)).toBeGreaterThan(30);
  await setImage(ns, 2);
  await rollout.untilComplete(2);
  for (const controller of ['rollout', 'ledger upkeep', 'budget status', 'autoscaler hints', 'lease', 'certificates']) {
    expect(await cluster.metric(new RegExp(`^zonewarden_controller_runs_total.*"${controller}"`))).toBeGreaterThan(0);
  }

  await cluster.installation.upgrade({});
  for (const replica of cluster.installation.replicas) await expect.poll(() => readiness(replica)).toBe('ok\n');
});

test.concurrent.each([
  ['zonedisruptionbudgets', /still reading the budgets/, false],
  ['zoneledgers', /stale \(it cannot watch zoneledgers \(injected failure/, true],
  ['replicasets', /stale \(it cannot watch replicasets \(injected failure/, true],
])(
  'a new replica that cannot list %s approves nothing that a budget may hold',
  async (plural, message, doOthersPass) => {
    const ns = await cluster.namespace();
    await ns.statefulSet('kafka', 1);
    await ns.statefulSet('other', 1);
    await ns.budget();
    const proxy = await ApiProxy.start(cluster.sandbox);
    proxy.fails = ({ url }) => url.includes(`/${plural}?`);
    const replica = await cluster.installation.startReplica({ apiPort: proxy.port });
    const review = await reviewer(ns);

    expect((await review(replica, 'kafka-0')).status).toMatchObject({
      code: 429,
      message: expect.stringMatching(message),
    });
    expect(await review(replica, 'other-0')).toMatchObject({ allowed: doOthersPass });
    proxy.heal();
    await expect.poll(() => review(replica, 'kafka-0')).toMatchObject({ allowed: true });
    await replica.daemon.kill();
  },
);

test('without the CRD of budgets there can be none, so a new replica lets evictions pass, and the commands ask why', async () => {
  const ns = await cluster.namespace();
  await ns.statefulSet('kafka', 1);
  await ns.budget('kafka', { maxUnavailable: 0 });
  await expect.poll(() => ns.dryRun('kafka-0')).toEqual(refused(/maxUnavailable is 0/));
  await cluster.installation.killAll();
  await deleteDefinition('zonedisruptionbudgets');
  await cluster.installation.startReplica();
  await expect.poll(() => ns.dryRun('kafka-0')).toEqual(ACCEPTED);
  await expect
    .poll(async () => (await cluster.zonewarden(['status'])).stderr)
    .toContain("Is Zonewarden's chart installed?");
});
