import { expect, test } from 'vitest';
import { BUILT_IN_BUDGETS, DAEMON_SETS, DEPLOYMENTS, JOBS } from '../../../src/kube/resources.js';
import { naturally } from '../../../src/runtime/text.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import type { TestNamespace } from '../../support/cluster.js';
import { eventsOf, NAMES, useDrains } from './drains.js';
import { randomSource } from '../../support/random.js';

let ns: TestNamespace;
const { drain, startDrain, workload } = useDrains((each) => (ns = each));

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

const chosen = [
  { shape: 'one a node', budget: 'built-in', nodes: ['a1', 'a2'], flags: [] },
  { shape: 'one a node', budget: '100%', nodes: ['a1', 'a2'], flags: ['--canary=1'] },
];

test.each([...chosen, ...drawn])(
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
    // It waits for a node that no wave will bring. It says so once, and other news may follow.
    const isStuck = () => /"waiting".*NowhereToGo/.test(run.log());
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

test("the forecast says that the last zone's pods will be stranded, and fails for pods that a command may never take", async () => {
  await workload(DEPLOYMENTS, 'web', {}, { nodeSelector: { [HOSTNAME]: 'a1' } });
  await workload(DAEMON_SETS, 'agent', {});
  await ns.untilReady(7);
  await ns.budget('agent', { maxUnavailable: 0 });
  const forecast = (...flags: string[]) => drain('a1', '--ignore-daemonsets', '--dry-run', ...flags);
  expect(await forecast()).toMatchObject({ code: 0, stdout: expect.stringMatching(/web-.* will have nowhere to go/) });
  expect(await forecast('--exec=true')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/agent-.*maxUnavailable is 0/),
  });
});

test('the forecast fails if a budget would wait for the replacement of a pod that is not Ready', async () => {
  await ns.statefulSet('kafka', 3);
  await ns.budget();
  await ns.setReady('kafka-0', false);
  const { code, stderr } = await drain('a1', 'a2', 'b1', '--dry-run');
  expect([code, stderr]).toEqual([1, expect.stringMatching(/kafka-0: .*nowhere to go/)]);
});

test('pods that are replaced first, and fit only the nodes that are drained, move with --uncordon', async () => {
  // The scheduler spreads a ReplicaSet's pods only once it has seen the ReplicaSet.
  await workload(DEPLOYMENTS, 'web', { replicas: 1 }, { nodeSelector: { [ZONE_LABEL]: 'a' } });
  await ns.untilReady(1);
  await ns.patch(DEPLOYMENTS, 'web', { spec: { replicas: 2 } });
  await ns.untilReady(2);
  expect((await ns.pods()).map(({ node }) => node).sort(naturally)).toEqual(['a1', 'a2']);
  await ns.budget('web', { maxUnavailable: 0, replaceFirst: true });
  // A command goes by this, which comes after the first status.
  await expect.poll(() => ns.status('web')).toMatchObject({ ordinaryDeployments: [] });
  expect((await drain('a1', 'a2', '--uncordon', '--dry-run')).stderr).toBe('');
  const { code, stdout } = await drain('a1', 'a2', '--uncordon', '--timeout=40s');
  expect([code, stdout]).toEqual([0, expect.stringContaining('open again')]);
});

test("the drain prints the API server's warnings", async () => {
  await ns.statefulSet('kafka', 3);
  await ns.budget('kafka', { maxUnavailable: 0, enforcement: 'Warn' });
  const warnings = eventsOf((await drain('a1', 'a2', '--uncordon', '-ojson')).stdout).filter(
    ({ event }) => event === 'warning',
  );
  expect(warnings).toMatchObject([{ message: expect.stringMatching(/^would be refused by budget kafka: .*raised$/) }]);
});
