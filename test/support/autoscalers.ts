// Replays of how the two autoscalers remove a node, with their waits shortened. They are not the autoscalers.
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError } from '../../src/kube/client.js';
import { NODES, pathOf, PODS } from '../../src/kube/resources.js';
import type { TestNamespace } from './cluster.js';

const TIME_SCALE = 1 / 40;

export const AUTOSCALERS = {
  // core/scaledown: eligibility.go reads the annotation; actuation/drain.go retries every 10 s for two minutes.
  'cluster-autoscaler': {
    keepOff: 'cluster-autoscaler.kubernetes.io/scale-down-disabled',
    taint: 'ToBeDeletedByClusterAutoscaler',
    eviction: () => ({ apiVersion: 'policy/v1beta1', deleteOptions: { gracePeriodSeconds: 30 } }),
    countsAsEvicted: [404],
    retryMs: () => 10_000,
    giveUpMs: 120_000,
  },
  // state/statenode.go reads the annotation; terminator/eviction.go backs off from 0.1 to 10 s. It gives up at the
  // node's terminationGracePeriod, taken here to be two minutes, and would then delete the pods.
  karpenter: {
    keepOff: 'karpenter.sh/do-not-disrupt',
    taint: 'karpenter.sh/disrupted',
    eviction: ({ uid }) => ({ apiVersion: 'policy/v1', deleteOptions: { preconditions: { uid } } }),
    countsAsEvicted: [404, 409],
    retryMs: (attempt: number) => Math.min(100 * 2 ** attempt, 10_000),
    giveUpMs: 120_000,
  },
};

async function evictUntilGivingUp(autoscaler, ns: TestNamespace, pod) {
  const giveUpAt = performance.now() + autoscaler.giveUpMs * TIME_SCALE;
  for (let attempt = 0; attempt === 0 || performance.now() < giveUpAt; attempt++) {
    const body = { kind: 'Eviction', metadata: { name: pod.name }, ...autoscaler.eviction(pod) };
    try {
      await ns.client.create(pathOf(PODS, ns.name, pod.name, 'eviction'), body);
      return true;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (autoscaler.countsAsEvicted.includes(error.code)) return true;
    }
    await sleep(autoscaler.retryMs(attempt) * TIME_SCALE);
  }
  return false;
}

/** One pass over nodes that are all unneeded: choose, taint, evict in parallel, retry, give up. */
export async function scaleDown(autoscaler, ns: TestNamespace) {
  const pods = await ns.pods();
  const nodes = (await ns.client.list<Record<string, never>>(pathOf(NODES))).map(({ metadata }) => metadata);
  const chosen = nodes.filter(
    ({ name, annotations }) => annotations?.[autoscaler.keepOff] !== 'true' && pods.some(({ node }) => node === name),
  );
  const outcomes = chosen.map(async ({ name }) => {
    const taint = (taints) => ns.client.mergePatch(pathOf(NODES, '', name), { spec: { taints } });
    await taint([{ key: autoscaler.taint, effect: 'NoSchedule' }]);
    const evictions = pods.filter(({ node }) => node === name).map((pod) => evictUntilGivingUp(autoscaler, ns, pod));
    const isEmptied = (await Promise.all(evictions)).every(Boolean);
    await taint(null);
    return [name, isEmptied ? 'emptied' : 'abandoned'];
  });
  return Object.fromEntries(await Promise.all(outcomes));
}
