import { beforeAll, expect, test } from 'vitest';
import { DEPLOYMENTS, NAMESPACES, pathOf, STATEFUL_SETS } from '../../src/kube/resources.js';
import { useCluster } from '../support/cluster.js';
import { History, RESTARTS, STEPS_BETWEEN_RESTARTS } from '../support/history.js';
import { addOwnerKind } from '../support/owners.js';
import { ClusterStage } from './support/cluster-stage.js';

const FIRST_SEED = Number(process.env.SEED ?? 1);
const HISTORIES = Number(process.env.HISTORIES ?? 6);
// They share the restarts of the server.
const AT_ONCE = 25;

const cluster = useCluster({
  nodesPerZone: 1,
  root: process.env.PACKAGE,
  // An owner with no count cannot say that it has scaled an evicted pod away, so that zone is held for this long.
  values: { autoscalerHints: { enabled: false }, budgets: { reservationSeconds: 15 } },
});
const resources = { Deployment: DEPLOYMENTS, StatefulSet: STATEFUL_SETS };
beforeAll(async () => {
  Object.assign(resources, {
    Herd: await addOwnerKind(cluster, 'Herd', true),
    PodSet: await addOwnerKind(cluster, 'PodSet', false),
  });
});

const batches = Array.from({ length: Math.ceil(HISTORIES / AT_ONCE) }, (_, index) => [
  FIRST_SEED + index * AT_ONCE,
  FIRST_SEED + Math.min(HISTORIES, (index + 1) * AT_ONCE) - 1,
]);

test.each(batches)(
  'in histories %i to %i no approval breaks the rule, and no zone is shut for nothing',
  { timeout: 900_000 },
  async (first, last) => {
    const all = [];
    const namespaces = [];
    for (let seed = first; seed <= last; seed++) {
      namespaces.push(await cluster.namespace());
      all.push(new History(seed, new ClusterStage(namespaces.at(-1), resources)));
    }
    const failures = new Map();
    const each = (work: (history: History) => Promise<unknown>) =>
      Promise.all(
        all
          .filter((history) => !failures.has(history))
          .map((history) =>
            work(history).catch((error) => failures.set(history, `${error.message} ${JSON.stringify(error.actual)}`)),
          ),
      );

    await each((history) => history.begin());
    for (let restarts = 0; ; restarts++) {
      await each(async (history) => {
        await history.check();
        for (let step = 0; step < STEPS_BETWEEN_RESTARTS; step++) await history.step().then(() => history.check());
        await history.stage.untilStored(history);
      });
      if (restarts === RESTARTS) break;
      await cluster.installation.killAll();
      await each((history) => (history.log.push('restart'), history.step(false)));
      await cluster.installation.startReplicas(2);
    }
    for (const { name } of namespaces) await cluster.client.delete(pathOf(NAMESPACES, '', name));

    expect([...failures.values()].join('\n\n')).toBe('');
    for (const verdict of ['approved', 'refused'])
      expect(
        all.some(({ verdicts }) => verdicts[verdict] > 0),
        verdict,
      ).toBe(true);
  },
);
