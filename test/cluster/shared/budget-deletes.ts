import { expect, test } from 'vitest';
import { BUILT_IN_BUDGETS, pathOf, PODS, STATEFUL_SETS, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { refused } from '../../support/answers.js';
import { cluster } from './cluster.js';

const OPERATOR = { kind: 'ServiceAccount', namespace: 'strimzi', name: 'operator' };
const AS_OPERATOR = 'system:serviceaccount:strimzi:operator';
const REFUSED = expect.stringMatching(/TooManyRequests.*zone a is disrupted/);

async function guarded(spec: object) {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget('kafka', spec);
  ns.holdReplacements();
  const remove = async (user: string, ...words: string[]) =>
    (await ns.kubectl([`--as=${user}`, '--as-group=system:masters', 'delete', '--wait=false', ...words])).stderr;
  return { ns, remove };
}

test("a listed user's delete is judged and reserved like an eviction, and built-in budgets do not apply", async () => {
  const { ns, remove } = await guarded({ guardDeletes: [OPERATOR, { kind: 'Group', name: 'team' }] });
  await ns.create(BUILT_IN_BUDGETS, 'none', { spec: { selector: {}, maxUnavailable: 0 } });
  expect(await remove(AS_OPERATOR, 'pod/kafka-1', '--dry-run=server')).toBe('');
  expect(await ns.reserved()).toEqual([]);
  expect(await remove(AS_OPERATOR, 'pod/kafka-0')).toBe('');
  expect(await ns.reserved()).toEqual(['kafka-0']);
  expect(await remove(AS_OPERATOR, 'pod/kafka-1')).toEqual(REFUSED);
  expect(await remove(AS_OPERATOR, 'pod/kafka-1', '--dry-run=server')).toEqual(REFUSED);
  expect(await remove('anyone', '--as-group=team', 'pod/kafka-1', '--force')).toEqual(REFUSED);
  const collection = `${pathOf(PODS, ns.name)}?fieldSelector=metadata.name=kafka-1`;
  expect(await remove(AS_OPERATOR, '--raw', collection)).toEqual(REFUSED);
  expect(await ns.evict('kafka-1')).toEqual(refused(/zone a is disrupted/));
  expect(await remove(AS_OPERATOR, 'pod/kafka-3')).toBe('');
  await expect.poll(() => ns.events('DeleteRefused')).toHaveLength(1);
  expect(await ns.events('ZonesLostTogether')).toEqual([]);

  await ns.setReady('kafka-2', false);
  expect(await remove(AS_OPERATOR, 'pod/kafka-2')).toBe('');
  await ns.patch(ZONE_BUDGETS, 'kafka', { spec: { enforcement: 'Warn' } });
  await expect.poll(() => remove(AS_OPERATOR, 'pod/kafka-1')).toMatch(/^Warning: would be refused by budget kafka/);
});

test('a second zone lost by an unlisted user gets an Event and the metric of an alert', async () => {
  const { ns, remove } = await guarded({ guardDeletes: [OPERATOR] });
  await ns.evictEventually('kafka-0');
  expect(await remove('system:serviceaccount:other:operator', 'pod/kafka-1')).toBe('');
  await expect
    .poll(() => ns.events('ZonesLostTogether'))
    .toMatchObject([{ message: expect.stringMatching(/a \(kafka-0.*b \(kafka-1/) }]);
  const lost = () => expect.poll(() => cluster.metric(new RegExp(`lost_together.*"${ns.name}"`)));
  await lost().toBe(2 * cluster.installation.replicas.length);
  ns.releaseReplacements();
  await lost().toBe(0);
});

test("Kubernetes' own components never reach us, whatever is listed", async () => {
  const { ns, remove } = await guarded({
    maxUnavailable: 0,
    guardDeletes: [{ kind: 'Group', name: 'system:masters' }],
  });
  const calls = () =>
    cluster.installation.replicas
      .flatMap(({ daemon }) => daemon.log().split('\n'))
      .filter((line) => line.includes('"webhook":"delete"') && line.includes(`"${ns.name}"`));
  for (const user of ['system:kube-scheduler', 'system:serviceaccount:kube-system:node-controller', 'system:node:a1'])
    expect(await remove(user, 'pod/kafka-0', '--dry-run=server')).toBe('');
  await ns.patch(STATEFUL_SETS, 'kafka', { spec: { replicas: 3 } });
  await ns.untilReady(3);
  expect(await remove('system:admin', 'pod/kafka-0')).toContain('maxUnavailable is 0');
  await expect.poll(calls).toHaveLength(1);
});
