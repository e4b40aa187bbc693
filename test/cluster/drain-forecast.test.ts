import { expect, onTestFinished, test } from 'vitest';
import { BUILT_IN_BUDGETS, DEPLOYMENTS, JOBS, LEASES, NODES, pathOf, PODS } from '../../src/kube/resources.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../src/topology/zone.js';
import type { TestNamespace } from '../support/cluster.js';
import { eventsOf, linesOf, NAMES, useDrains } from '../support/drain.js';
import { randomSource } from '../support/random.js';

let ns: TestNamespace;
const { cluster, scratch, cordoned, setNodeReady, drain, startDrain, workload } = useDrains((each) => (ns = each));

const HOSTNAME = 'kubernetes.io/hostname';
const selector = { matchLabels: { app: 'web' } };
const apart = (topologyKey: string) => ({
  affinity: {
    podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector: selector, topologyKey }] },
  },
});
const container = (more: object) => ({ containers: [{ name: 'main', image: 'main', ...more }] });
// Each has a pod on every node or in every zone, so the scheduler has no choice that would change the waves.
const SHAPES = {
  'one a node': [6, apart(HOSTNAME)],
  'one a zone': [3, apart(ZONE_LABEL)],
  'a host port': [6, container({ ports: [{ containerPort: 80, hostPort: 80 }] })],
  'full nodes': [6, container({ resources: { requests: { cpu: '600' } } })],
  'a hard spread': [
    3,
    {
      topologySpreadConstraints: [
        { maxSkew: 1, topologyKey: ZONE_LABEL, whenUnsatisfiable: 'DoNotSchedule', labelSelector: selector },
      ],
    },
  ],
};
const random = randomSource(Number(process.env.SEED ?? 3));
const drawn = Array.from({ length: Number(process.env.RUNS ?? 6) }, (_, index) => ({
  shape: Object.keys(SHAPES)[index % 5],
  budget: ['built-in', 1, '100%'][random(3)],
  nodes: NAMES.filter((name) => name === 'a1' || random(2)),
  flags: random(2) ? ['--uncordon'] : [],
}));

test.each([{ shape: 'one a node', budget: 'built-in', nodes: ['a1', 'a2'], flags: [] }, ...drawn])(
  'the forecast for $shape under $budget on $nodes with $flags is what the drain does',
  async ({ shape, budget, nodes, flags }) => {
    const [replicas, spec] = SHAPES[shape];
    await workload(DEPLOYMENTS, 'web', { replicas, strategy: { rollingUpdate: { maxUnavailable: 1 } } }, spec);
    await ns.untilReady(replicas);
    await (budget === 'built-in'
      ? ns.create(BUILT_IN_BUDGETS, 'web', { spec: { selector, maxUnavailable: 1 } })
      : ns.budget('web', { maxUnavailable: budget }));
    const forecast = await drain(...nodes, ...flags, '--dry-run', '-ojson');
    const planned = JSON.parse(forecast.stdout).zones.map((zone) => zone.forecast?.workloads[0]?.waves ?? 0);

    // A wave ends when a replacement starts.
    let [waves, isQuiet] = [0, true];
    const [seen, originals] = [new Set<string>(), new Set((await ns.pods()).map(({ uid }) => uid))];
    ns.behave((pod) => {
      if (pod.terminatingSince && !seen.has(pod.uid)) [waves, isQuiet] = [waves + Number(isQuiet), !seen.add(pod.uid)];
      if (!pod.terminatingSince && pod.ready && !originals.has(pod.uid)) isQuiet = Boolean(originals.add(pod.uid));
      return { startMs: 500 };
    });
    const run = startDrain(...nodes, ...flags, '-ojson');
    // It waits for a node that no wave will bring.
    const isStuck = () => /"waiting".*NowhereToGo/.test(run.log().trim().split('\n').at(-1));
    let exitCode;
    void run.exited.then((code) => (exitCode = code));
    await expect.poll(() => exitCode !== undefined || (forecast.code === 1 && isStuck())).toBe(true);
    expect([forecast.code, exitCode]).toEqual(forecast.code === 0 ? [0, 0] : [1, undefined]);
    expect(exitCode === 0 ? waves : 0).toBe(exitCode === 0 ? planned.reduce((sum, each) => sum + each) : 0);
  },
);

test("a built-in budget that selects a Job's pod fails the forecast, and one on a primary only holds it", async () => {
  await ns.statefulSet('kafka', 3);
  const primary = { matchLabels: { 'statefulset.kubernetes.io/pod-name': 'kafka-0' } };
  await ns.create(BUILT_IN_BUDGETS, 'primary', { spec: { selector: primary, minAvailable: 1 } });
  const forecast = () => drain('a1', 'a2', '--uncordon', '--dry-run');
  await expect.poll(forecast).toMatchObject({ code: 0, stdout: expect.stringMatching(/until this changes.* primary/) });
  const run = startDrain('a1', 'a2', '--uncordon');
  await expect.poll(() => run.log()).toContain('The disruption budget primary');
  await ns.delete(BUILT_IN_BUDGETS, 'primary');
  expect(await run.exited).toBe(0);

  const template = podTemplate({ app: 'kafka' }, { restartPolicy: 'Never', nodeName: 'c1' });
  await ns.create(JOBS, 'backup', { spec: { template } });
  await ns.untilReady(4);
  await ns.create(BUILT_IN_BUDGETS, 'kafka', {
    spec: { selector: { matchLabels: { app: 'kafka' } }, maxUnavailable: 1 },
  });
  await expect
    .poll(forecast)
    .toMatchObject({ code: 1, stderr: expect.stringContaining('kafka cannot count its pods') });
  await ns.delete(JOBS, 'backup');
});

test("the drain prints the API server's warnings", async () => {
  await ns.statefulSet('kafka', 3);
  await ns.budget('kafka', { maxUnavailable: 0, enforcement: 'Warn' });
  const warnings = eventsOf((await drain('a1', 'a2', '--uncordon', '-ojson')).stdout).filter(
    ({ event }) => event === 'warning',
  );
  expect(warnings).toMatchObject([{ message: expect.stringMatching(/^would be refused by budget kafka: .*raised$/) }]);
});

test('a node is back once its kubelet has shown that it is alive, also for a second run', async () => {
  const lease = pathOf(LEASES, 'kube-node-lease', 'a1');
  await cluster.client.create(pathOf(LEASES, 'kube-node-lease'), { metadata: { name: 'a1' }, spec: {} });
  onTestFinished(() => cluster.client.delete(lease));
  const renew = () =>
    cluster.client.mergePatch(lease, { spec: { renewTime: new Date().toISOString().replace('Z', '000Z') } });
  const boot = (bootID: string) =>
    cluster.client.mergePatch(pathOf(NODES, '', 'a1', 'status'), { status: { nodeInfo: { bootID } } });
  const ran = () => linesOf(scratch('ran'));
  const args = ['a1', 'b1', 'c1', '--uncordon', '--exec', `echo $NODE >> ${scratch('ran')}`];

  const first = startDrain(...args);
  await expect.poll(() => first.log()).toContain('a1: has not yet shown by its Lease');
  await renew();
  first.signal('SIGINT');
  await first.exited;
  expect([ran(), await cordoned()]).toEqual([['a1'], ['a1']]);

  // Its pod holds zone b back until a1 has gone down again.
  await ns.create(PODS, 'slow', { spec: podTemplate({}, { nodeName: 'b1' }).spec });
  ns.behave(() => ({ stopMs: Infinity }));
  const second = startDrain(...args, '--force');
  await expect.poll(() => second.log()).toContain('a1: has not yet shown by its Lease');
  await expect.poll(async () => [await renew(), second.log()].at(-1), { interval: 500 }).toContain('a1: uncordoned');
  await setNodeReady('a1', 'Unknown');
  ns.behave(() => ({}));
  await expect.poll(() => second.log()).toContain('a1: went down after it was finished');
  expect(ran()).toEqual(['a1']);
  await setNodeReady('a1', 'True');
  expect([await second.exited, ran()]).toEqual([0, ['a1', 'b1', 'c1']]);

  await boot('before');
  const third = startDrain('a1', '--uncordon', '--reboots', '--exec', 'true');
  await expect.poll(async () => [await renew(), third.log()].at(-1)).toContain('a1: has no new boot ID yet');
  await boot('after');
  expect([await third.exited, await cordoned()]).toEqual([0, []]);
});
