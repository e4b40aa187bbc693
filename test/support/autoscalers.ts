// Replays of how the two autoscalers remove a node, with their waits shortened. They are not the autoscalers.
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError } from '../../src/kube/client.js';
import { NODES, pathOf, PODS } from '../../src/kube/resources.js';
import { entryOf } from '../../src/runtime/maps.js';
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
      await ns.cluster.drainer.create(pathOf(PODS, ns.name, pod.name, 'eviction'), body);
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

const CANDIDATE = 'DeletionCandidateOfClusterAutoscaler';
// As the real ones were seen, from a quiet start. The first taints every candidate, waits, and then drains them all at
// once. The second picks a node every 1.1 s, and deletes the pods that are left at the node's grace period.
const PACES = {
  'cluster-autoscaler': { loopMs: 200, unneededMs: 1500, atOnce: Infinity, forces: false },
  karpenter: { loopMs: 1100, unneededMs: 0, atOnce: 1, forces: true },
};

/** Removes all of these nodes. Its patience of three seconds is shorter than a recovery should be. */
export async function shrink(name: keyof typeof AUTOSCALERS, ns: TestNamespace, names: string[]) {
  const [autoscaler, { loopMs, unneededMs, atOnce, forces }] = [AUTOSCALERS[name], PACES[name]];
  const outcome = { abandoned: 0, forced: 0 };
  const [left, draining, since] = [new Set(names), new Set(), new Map()];
  const taint = (node: string, key?: string) =>
    ns.client.mergePatch(pathOf(NODES, '', node), {
      spec: { taints: key ? [{ key, effect: key === CANDIDATE ? 'PreferNoSchedule' : 'NoSchedule' }] : null },
    });
  const remove = async (node: string) => {
    await taint(node, autoscaler.taint);
    const pods = (await ns.pods()).filter((pod) => pod.node === node);
    const isGone = await Promise.all(pods.map((pod) => evictUntilGivingUp(autoscaler, ns, pod)));
    const stuck = pods.filter((_, index) => !isGone[index]);
    if (stuck.length > 0 && !forces) {
      outcome.abandoned++;
      return taint(node);
    }
    for (const pod of stuck) await ns.delete(PODS, pod.name).then(() => outcome.forced++);
    while ((await ns.pods()).some((pod) => pod.node === node)) await sleep(50);
    await ns.client.delete(pathOf(NODES, '', node));
    return left.delete(node);
  };
  for (; left.size > 0 && outcome.abandoned + outcome.forced === 0; await sleep(loopMs)) {
    const isCapped = (await ns.builtInBudgets()).some(({ status }) => status.disruptionsAllowed === 0);
    const candidates = [];
    for (const node of [...left].filter((each) => !draining.has(each))) {
      const { metadata } = await ns.client.get<Record<string, never>>(pathOf(NODES, '', node));
      const isOff = isCapped || metadata.annotations?.[autoscaler.keepOff] === 'true';
      if (isOff && since.delete(node)) await taint(node);
      if (isOff) continue;
      if (!since.has(node) && unneededMs > 0) await taint(node, CANDIDATE);
      candidates.push(node);
    }
    // The real one dates all that a pass finds with one time, so they fall due together.
    const now = performance.now();
    const due = candidates.filter((node) => now - entryOf(since, node, () => now) >= unneededMs);
    for (const node of due.slice(0, atOnce)) {
      draining.add(node);
      since.delete(node);
      void remove(node).finally(() => draining.delete(node));
    }
  }
  while (draining.size > 0) await sleep(50);
  return outcome;
}
