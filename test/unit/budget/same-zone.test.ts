// Replicas claim zones for several namespaces, with every call delayed at random and crashes at any point.
import { setImmediate as microtasksDone } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ZoneClaims } from '../../../src/budget/admission/zone-claims.js';
import { randomSource } from '../../support/random.js';

type Sabotage = 'precondition' | 'confirmation' | 'read of the ledgers';

async function storm(seed: number, sabotage?: Sabotage) {
  const random = randomSource(seed);
  let [now, ids, approvals] = [0, 0, 0];
  let policy = { name: 'p', uid: 'p', resourceVersion: 0, status: {} };
  const reservations = new Set<{ namespace: string; zone: string; isAnswered?: boolean; isOver?: boolean }>();
  const inTransit = [];
  const startReplica = () => {
    const replica = { isDead: false };
    const call = (execute) =>
      new Promise((resolve) =>
        inTransit.push(() => {
          const result = execute();
          inTransit.push(() => replica.isDead || resolve(result));
        }),
      );
    const api = {
      read: () => call(() => policy),
      write: (read, claim) =>
        call(() => (read === policy || sabotage === 'precondition') && (policy = { ...policy, status: { claim } })),
      otherZoneLost: (_policy, namespaces, zone) =>
        call(() =>
          sabotage === 'read of the ledgers'
            ? undefined
            : [...reservations].find((each) => namespaces.includes(each.namespace) && each.zone !== zone)?.zone,
        ),
      newId: () => `${ids++}`,
    };
    return Object.assign(replica, { call, claims: new ZoneClaims(api, { now: () => now }) });
  };
  const replicas = [startReplica(), startReplica(), startReplica()];
  const evict = async ({ claims, call }) => {
    const step = { zone: 'abc'[random(3)], namespace: 'xyz'[random(3)], deadline: now + 30_000 };
    if (await claims.take(policy, { ...step, kind: 'claim' })) return;
    const reservation = { ...step };
    await call(() => reservations.add(reservation));
    const isLost = sabotage !== 'confirmation' && (await claims.take(policy, { ...step, kind: 'confirm' }));
    if (isLost || now >= step.deadline) return;
    reservation.isAnswered = true;
    approvals++;
  };
  for (let step = 0; step < 3000; step++) {
    const roll = random(100);
    const index = random(3);
    if (roll < 8) void evict(replicas[index]).catch(() => undefined);
    else if (roll < 90) inTransit.splice(random(inTransit.length || 1), 1)[0]?.();
    else if (roll < 93) now += random(3000);
    else if (roll < 99) {
      for (const each of reservations)
        if ((each.isAnswered || now > each.deadline) && random(3) === 0) reservations.delete(each);
    } else if (random(3) === 0) [replicas[index].isDead, replicas[index]] = [true, startReplica()];
    await microtasksDone();
    if (new Set([...reservations].filter(({ isAnswered }) => isAnswered).map(({ zone }) => zone)).size > 1)
      throw new Error('two zones are open');
  }
  return approvals;
}

async function storms(sabotage?: Sabotage) {
  let approvals = 0;
  for (let seed = 1; seed <= 30; seed++) approvals += await storm(seed, sabotage);
  return approvals;
}

test('no interleaving and no crash opens two zones', async () => {
  expect(await storms()).toBeGreaterThan(300);
});

test.each(['precondition', 'confirmation', 'read of the ledgers'] as const)(
  'without the %s, two zones open',
  async (sabotage) => {
    await expect(storms(sabotage)).rejects.toThrow('two zones are open');
  },
);
