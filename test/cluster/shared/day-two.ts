import { expect, test } from 'vitest';
import { STATEFUL_SETS, ZONE_BUDGETS, ZONE_ROLLOUTS } from '../../../src/kube/resources.js';
import { ACCEPTED } from '../../support/answers.js';
import { argoHealth } from '../../support/argo-health.js';
import { addOtherWebhook } from '../../support/other-webhook.js';
import { breakTags, ON_DELETE, setImage, TestRollout } from '../../support/rollout.js';
import { cluster } from './cluster.js';

async function kafka(spec = {}, labels?: Record<string, string>) {
  const ns = await cluster.namespace(labels);
  await ns.statefulSet('kafka', 6, { spec: ON_DELETE });
  await ns.budget('kafka', spec);
  const say = async (...args: string[]) => (await cluster.zonewarden([...args, '-n', ns.name])).stdout;
  return { ns, say };
}

test('each opening of a zone is recorded with its pods and who asked, and a restart counts none twice', async () => {
  const { ns, say } = await kafka();
  const history = async () => (await ns.status()).history;
  ns.holdReplacements();
  expect(await ns.dryRun('kafka-1')).toEqual(ACCEPTED);
  for (const name of ['kafka-0', 'kafka-3']) expect(await ns.evict(name)).toEqual(ACCEPTED);
  await expect.poll(history).toMatchObject([{ zone: 'a', pods: 2, requestedBy: [expect.any(String)] }]);
  expect(await say('status')).toMatch(/Z zone a opened: 2 pods evicted by \S+, not recovered yet/);

  const [old] = cluster.installation.replicas;
  await cluster.installation.startReplica();
  old.daemon.signal('SIGTERM');
  await old.daemon.exited;
  ns.releaseReplacements();
  await ns.evictEventually('kafka-1');
  const recoveredAt = expect.any(String);
  await expect.poll(history).toMatchObject([
    { zone: 'a', pods: 2, recoveredAt },
    { zone: 'b', pods: 1, recoveredAt },
  ]);
  const told = async (reason: string) =>
    (await ns.events(reason)).map(({ message, count }) => [count, message].join(' ')).sort();
  await expect
    .poll(() => told('ZoneOpened'))
    .toEqual(['a', 'b'].map((zone) => expect.stringMatching(`^1 zone ${zone} opened for evictions by `)));
  await expect
    .poll(() => told('ZoneRecovered'))
    .toEqual(
      ['a: 2 pods', 'b: 1 pod'].map((text) => expect.stringMatching(`^1 zone ${text} evicted by .*, recovered after`)),
    );
  expect(await cluster.metric(new RegExp(`^zonewarden_zone_recovery_seconds_count.*"${ns.name}"`))).toBe(2);

  // A drain's next node in the same zone.
  await ns.evictEventually('kafka-4');
  await expect.poll(history).toMatchObject([{ zone: 'a' }, { zone: 'b', pods: 2, recoveredAt }]);
});

test('an approval that another webhook refuses moves no pod, and an override has its metric', async () => {
  const { ns } = await kafka();
  await addOtherWebhook(ns, (name) => (name === 'kafka-0' ? 429 : undefined));
  await expect.poll(async () => (await ns.dryRun('kafka-0')).message).toContain('the other webhook says no');
  await ns.evict('kafka-0');
  const overrides = () => cluster.metric(new RegExp(`^zonewarden_last_override.*"${ns.name}"`));
  await ns.kubectl(['annotate', 'pod', 'kafka-1', 'zonewarden.io/allow-eviction-until=2099-01-01T00:00:00Z']);
  await expect.poll(() => ns.dryRun('kafka-1')).toEqual(ACCEPTED);
  expect(await overrides()).toBe(0);
  await ns.evictEventually('kafka-1');
  expect(await overrides()).toBeGreaterThan(0);
  await expect.poll(async () => (await ns.status()).history).toMatchObject([{ zone: 'b', pods: 1 }]);
});

test("Argo CD's check of a budget", async () => {
  const { ns } = await kafka({ enforcement: 'Warn' });
  const health = async (name = 'kafka') => argoHealth(await ns.get(ZONE_BUDGETS, name));
  await expect.poll(health).toBe('Healthy: Disrupted zones: none');
  expect(await argoHealth({ ...(await ns.get(ZONE_BUDGETS, 'kafka')), status: null })).toMatch(/^Progressing/);
  await ns.setReady('kafka-0', false);
  await expect.poll(health).toBe('Healthy: Disrupted zones: a');
  await ns.setReady('kafka-1', false);
  await expect.poll(health).toBe('Degraded: Disrupted zones: a, b');

  await ns.budget('new');
  expect(await health('new')).toMatch(/^Degraded: The selector selects no pods/);
  expect(await cluster.metric(/^zonewarden_budget_condition_false.*budget="new",condition="PodsSelected"/)).toBe(1);
  ns.holdReplacements();
  await ns.statefulSet('new', 0);
  await ns.patch(STATEFUL_SETS, 'new', { spec: { replicas: 3 } });
  await expect.poll(() => health('new')).toMatch(/^Progressing: Disrupted zones/);
});

test("status shows a rollout, and Argo CD's check follows it", async () => {
  const { ns, say } = await kafka();
  const rollout = await TestRollout.create(ns, { progressDeadlineSeconds: 1 });
  const health = async () => argoHealth(await ns.get(ZONE_ROLLOUTS, 'kafka'));
  await expect.poll(health).toBe('Healthy: Complete');
  breakTags(ns, 'bad');
  await setImage(ns, 'bad');
  await expect.poll(health).toBe('Degraded: Stalled');
  expect(await say('status')).toMatch(/rollout \S+\/kafka: Stalled, 1\/6 pods updated\n .*kafka-3/);
  await rollout.change({ paused: true });
  await expect.poll(health).toBe('Suspended: Paused');
  await rollout.change({ paused: false, progressDeadlineSeconds: 600 });
  await expect.poll(health).toBe('Progressing: Rolling');
});

test('OnDelete needs a patch before server-side apply takes it, and ends kubectl rollout status', async () => {
  const ns = await cluster.namespace();
  const template = { metadata: { labels: { app: 'x' } }, spec: { containers: [{ name: 'main', image: 'x' }] } };
  const apply = (more = {}) => {
    const spec = { replicas: 0, selector: { matchLabels: { app: 'x' } }, template, ...more };
    return ns.kubectl(
      ['apply', '--server-side', '-f', '-'],
      JSON.stringify({ apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name: 'x' }, spec }),
    );
  };
  await apply();
  expect((await apply(ON_DELETE)).stderr).toContain("only allowed for updateStrategy 'RollingUpdate'");
  await ns.patch(STATEFUL_SETS, 'x', { spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null } } });
  expect(await apply(ON_DELETE)).toMatchObject({ code: 0 });
  expect((await ns.kubectl(['rollout', 'status', 'statefulset/x'])).stderr).toContain(
    'only available for RollingUpdate',
  );
});

test('with every replica dead, status and explain say so, and agree with the API server', async () => {
  const [closed, open] = [await kafka(), await kafka({}, { 'zonewarden.io/fail-closed': 'false' })];
  await open.ns.setReady('kafka-0', false);
  expect(await closed.say('status')).not.toContain('running');
  await cluster.installation.killAll();

  expect(await closed.say('explain', 'pod/kafka-1')).toMatch(
    /cannot be evicted now.\n.*not running and this namespace fails closed/,
  );
  expect((await closed.ns.dryRun('kafka-1')).code).toBe(500);
  const status = await closed.say('status');
  expect(status).toMatch(/^Zonewarden is not running/);
  expect(status).not.toContain('may go');
  await expect
    .poll(() => open.say('explain', 'pod/kafka-1'), { interval: 2000 })
    .toMatch(/can be evicted now.\n.*not enforced: Zonewarden is not running/);
  expect(await open.ns.dryRun('kafka-1')).toEqual(ACCEPTED);

  expect((await cluster.zonewarden(['cleanup'])).stdout).toMatch(/Withdrew the status of \d+ budgets/);
  expect(await closed.ns.status()).toMatchObject({ problems: 'NotRunning' });
  expect(await closed.ns.status()).not.toHaveProperty('healthyPods');
  expect(await argoHealth(await closed.ns.get(ZONE_BUDGETS, 'kafka'))).toMatch(/^Degraded: Zonewarden is not running/);
  await cluster.revive(1);
  await expect.poll(() => closed.ns.status()).toMatchObject({ healthyPods: 6 });
});

test('an uninstall withdraws every status, though a replica outlives the hook', async () => {
  const { ns, say } = await kafka();
  await ns.evictEventually('kafka-0');
  await expect.poll(async () => (await ns.status()).history?.[0].recoveredAt).toBeDefined();
  await cluster.zonewarden(['cleanup', '--webhooks']);
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { maxUnavailable: 1 } });
  await expect
    .poll(() => ns.status())
    .toMatchObject({ observedGeneration: 2, problems: 'NotRunning', history: [{ zone: 'a' }] });
  expect(await say('status')).toMatch(/^Zonewarden is not running: its ValidatingWebhookConfiguration is gone/);
});
