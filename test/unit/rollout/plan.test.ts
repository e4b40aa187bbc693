import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MOST_PER_BATCH } from '../../../src/rollout/batch.js';
import { noticesOf } from '../../../src/rollout/events.js';
import {
  ANNOUNCED_MS,
  CALLED_OFF_MS,
  GATHER_MS,
  planOf,
  RECOVERY_MS,
  REPAIR_PATIENCE_MS,
} from '../../../src/rollout/plan.js';
import { changeOf, statusOf } from '../../../src/rollout/status.js';
import { UNLABELLED } from '../../../src/topology/zone.js';

/** A StatefulSet whose pod `n` lives in `zones[n]`, and a rollout that remembers nothing but its status. */
class World {
  now = Date.parse('2030-01-01T00:00:00Z');
  set = { name: 'db', uid: 'db', generation: 1, revision: 'v1', firstOrdinal: 0, wanted: 0, isObserved: true };
  otherSets = [];
  rollout;
  pods;
  notices = [];
  private uids = 0;

  constructor(zones: Iterable<string>, spec = {}, minReadyMs = 0) {
    const defaults = { growthFactor: 2, settleSeconds: 0, progressDeadlineSeconds: 600, paused: false };
    this.rollout = { generation: 1, spec: { selector: {}, maxUnavailable: '100%', ...defaults, ...spec }, status: {} };
    const fields = { revision: 'v1', ready: true, readyChangedAt: 0, minReadyMs };
    this.pods = [...zones].map((zone, index) => ({ name: `db-${index}`, uid: `${this.uids++}`, zone, ...fields }));
    this.set.wanted = this.pods.length;
    this.step();
  }

  get status() {
    return this.rollout.status;
  }

  get reason() {
    return this.status.conditions[0].reason;
  }

  revise(revision: string) {
    Object.assign(this.set, { revision, generation: this.set.generation + 1 });
    return this;
  }

  setReady(ordinal: number, ready: boolean) {
    Object.assign(this.pods[ordinal], { ready, readyChangedAt: this.now });
  }

  replace(ordinal: number) {
    Object.assign(this.pods[ordinal], { uid: `${this.uids++}`, revision: this.set.revision });
    this.setReady(ordinal, false);
  }

  /** Plans until the status is stored, and gives the ordinals to evict. */
  step(afterMs = 1, refusal?: object): number[] {
    this.now += afterMs;
    const members = this.pods.map((pod) => ({
      ...pod,
      set: this.set,
      isUpdated: pod.revision === this.set.revision,
      isLeaving: pod.hasFailed ?? false,
      isAvailable: pod.ready && !pod.hasFailed,
      availableAt: pod.readyChangedAt + pod.minReadyMs,
    }));
    const snapshot = {
      sets: [this.set, ...this.otherSets],
      members: new Map([...members, ...this.otherSets.map(({ pod }) => pod)].map((pod) => [pod.name, pod])),
      losses: members.filter(({ ready }) => !ready).map(({ name, zone }) => ({ pod: name, zone, cause: 'NotReady' })),
      objections: [],
      surplus: [],
      podsVersion: '1',
    };
    for (let writes = 0; writes < 3; writes++) {
      const plan = planOf(this.rollout, snapshot, this.now);
      const status = statusOf(this.rollout, snapshot, plan, refusal, this.now);
      const stored = this.status.batch?.pods.map(({ uid }) => uid) ?? [];
      if (plan.evict.some(({ uid }) => !stored.includes(uid))) throw new Error('an eviction was not on record');
      if (changeOf(this.status, status) === 'none') return plan.evict.map(({ name }) => Number(name.slice(3)));
      this.notices.push(...noticesOf(this.rollout, status).map(({ reason }) => reason));
      this.rollout = { ...this.rollout, status };
    }
    throw new Error('the status never came to rest');
  }

  evict(afterMs = 1) {
    const ordinals = this.step(afterMs);
    for (const ordinal of ordinals) this.replace(ordinal);
    return ordinals;
  }

  /** The batches, when every replacement turns Ready. */
  roll() {
    const batches = [];
    for (let batch = this.evict(); batch.length > 0; batch = this.evict()) {
      batches.push(batch);
      for (const ordinal of batch) this.setReady(ordinal, true);
    }
    return batches;
  }
}

describe('batches', () => {
  test.each([
    [{}, [1, 2, 4, 3, 10]],
    [{ maxUnavailable: 4 }, [1, 2, 4, 3, 4, 4, 2]],
    [{ maxUnavailable: '25%', growthFactor: 0 }, [3, 3, 3, 1, 3, 3, 3, 1]],
    [{ growthFactor: 1.5 }, [1, 1, 2, 3, 3, 7, 3]],
    [{ growthFactor: 1 }, Array(20).fill(1)],
    [{ growthFactor: 1000 }, [1, 9, 10]],
  ])('%j gives %j', (spec, sizes) => {
    const batches = new World('ab'.repeat(10), spec).revise('v2').roll();
    expect(batches.map((batch) => batch.length)).toEqual(sizes);
  });

  test('stay small enough for the status', () => {
    const world = new World('a'.repeat(MOST_PER_BATCH + 1), { growthFactor: 0 }).revise('v2');
    expect(world.step()).toHaveLength(MOST_PER_BATCH);
  });

  test('take pods without a zone last, and singly', () => {
    const world = new World([UNLABELLED, 'z', UNLABELLED, 'z'], { growthFactor: 0 }).revise('v2');
    expect(world.roll()).toEqual([[3, 1], [2], [0]]);
    expect(world.notices).toEqual(['ZoneStarted', 'ZoneStarted', 'RolloutComplete']);
  });

  test('wait for the StatefulSet controller, with Complete already withdrawn', () => {
    const world = new World('ab');
    Object.assign(world.set, { generation: 2, isObserved: false });
    expect(world.step()).toEqual([]);
    expect(world.status.conditions[0]).toMatchObject({ type: 'Complete', status: 'False' });
  });

  test('wait a moment for the other StatefulSets of one change', () => {
    const world = new World('b');
    const other = { ...world.set, name: 'other', uid: 'other' };
    world.otherSets.push({ ...other, pod: { name: 'other-0', set: other, zone: 'a', ready: true, isUpdated: true } });
    expect(world.revise('v2').step()).toEqual([]);
    expect(world.step(GATHER_MS)).toEqual([0]);
  });

  test('that were called off keep other zones shut while their evictions could still land', () => {
    const world = new World('ab').revise('v2');
    world.evict();
    world.setReady(0, true);
    expect(world.step()).toEqual([1]);
    expect(world.revise('v3').step()).toEqual([]);
    expect(world.step(CALLED_OFF_MS)).toEqual([0]);
  });

  test('are not finished while another zone is disrupted', () => {
    const world = new World('aab', { growthFactor: 0 }).revise('v2');
    expect(world.step()).toEqual([1, 0]);
    world.replace(2);
    expect(world.step()).toEqual([]);
    world.setReady(2, true);
    expect(world.step()).toEqual([1, 0]);
  });
});

describe('broken pods', () => {
  test('that need each other are all replaced, a zone at a time', () => {
    const world = new World('abcabc');
    for (const ordinal of [1, 2, 4]) world.setReady(ordinal, false);
    expect(world.revise('v2').evict()).toEqual([4, 1]);
    expect(world.evict()).toEqual([]);
    expect(world.evict(REPAIR_PATIENCE_MS)).toEqual([2]);
  });

  test('that cannot be evicted hold up no other zone', () => {
    const world = new World('abc');
    for (const ordinal of [0, 1, 2]) world.setReady(ordinal, false);
    world.revise('v2');
    expect([1, 2, 3, 4].flatMap(() => world.step(REPAIR_PATIENCE_MS))).toEqual([0, 1, 2, 0]);
  });

  test('that have no zone get their turn too', () => {
    const world = new World(['a', 'b', '(unknown)']);
    for (const ordinal of [0, 1, 2]) world.setReady(ordinal, false);
    world.revise('v2');
    expect([1, 2, 3, 4].flatMap(() => world.step(REPAIR_PATIENCE_MS))).toEqual([0, 1, 2, 0]);
  });

  test('are not evicted out of turn once they recover', () => {
    const world = new World('ab');
    world.setReady(1, false);
    expect(world.revise('v2').step()).toEqual([1]);
    world.setReady(1, true);
    expect(world.step()).toEqual([0]);
  });

  test('are spared while they may only be missing the batch', () => {
    const world = new World('ab').revise('v2');
    world.evict();
    world.step();
    world.setReady(1, false);
    expect(world.step(3_600_000)).toEqual([]);
    world.setReady(0, true);
    expect(world.step()).toEqual([]);
    expect(world.step(RECOVERY_MS)).toEqual([1]);
  });
});

describe('the progress deadline', () => {
  test('stops the rest of a batch, warns once, and ends when the pod recovers', () => {
    const world = new World('aa', { growthFactor: 0 }).revise('v2');
    world.step();
    world.replace(1);
    expect(world.step()).toEqual([0]);
    expect(world.step(600_000)).toEqual([]);
    world.step(600_000);
    expect(world.notices).toEqual(['ZoneStarted', 'ProgressDeadlineExceeded']);
    world.setReady(1, true);
    expect(world.roll()).toEqual([[0]]);
    expect(world.reason).toBe('Complete');
  });

  test('is not reached by minReadySeconds, nor put off by a pod that is only briefly Ready', () => {
    const world = new World('aa', {}, 900_000).revise('v2');
    world.evict();
    world.setReady(1, true);
    world.step();
    world.step(800_000);
    expect(world.reason).toBe('WaitingForMinReady');
    for (const isReady of [false, true]) {
      world.setReady(1, isReady);
      world.step();
      expect(world.reason).toBe('ProgressDeadlineExceeded');
    }
  });

  test('is not put off by a pod that keeps failing and being created again', () => {
    const world = new World('aa').revise('v2');
    world.evict();
    for (const hasFailed of [false, true, false, true, false]) {
      world.pods[1].hasFailed = hasFailed;
      world.step(150_000);
    }
    expect(world.reason).toBe('ProgressDeadlineExceeded');
  });

  test('does not run while a zone settles', () => {
    const world = new World('ab', { settleSeconds: 900 }).revise('v2');
    expect(world.roll()).toEqual([[0]]);
    expect(world.step(899_000)).toEqual([]);
    expect(world.reason).toBe('Settling');
    expect(world.step(1000)).toEqual([1]);
  });
});

test('a refusal that is repeated is not written again', () => {
  const world = new World('a').revise('v2');
  world.step(1, { pod: 'db-0', message: 'budget db: zone b is disrupted (web-1 not ready)' });
  const { status, reason } = world;
  world.step(3000, { pod: 'db-0', message: 'budget db: zone b is disrupted (web-1 not ready)' });
  expect(reason).toBe('EvictionRefused');
  expect(world.status).toBe(status);
});

test('an announced change withholds Complete until it is stored or given up', () => {
  const world = new World('a');
  world.status.announced = [{ name: 'db', generation: 2, at: new Date(world.now).toISOString() }];
  world.step();
  expect(world.reason).toBe('TemplateChanging');
  world.step(ANNOUNCED_MS);
  expect(world.reason).toBe('Complete');
});

test('whatever happens, no Ready pod leaves while another zone is down, and a good revision completes', () => {
  const ordinal = fc.nat(11);
  const event = fc.oneof(
    fc.record({ revise: fc.constantFrom('v1', 'v2', 'v3') }),
    fc.record({ ordinal, ready: fc.boolean() }),
    fc.record({ ordinal, ready: fc.constant(true) }),
    fc.record({ drained: ordinal }),
    { weight: 4, arbitrary: fc.record({ waitMs: fc.constantFrom(1, 20_000, 700_000), granted: fc.nat(4) }) },
  );
  const spec = fc.record({ maxUnavailable: fc.integer({ min: 1, max: 4 }), growthFactor: fc.constantFrom(0, 1, 2) });
  const property = fc.property(spec, fc.array(event, { maxLength: 80, size: 'max' }), (chosen, events) => {
    const world = new World('abc'.repeat(4), chosen);
    const evict = (waitMs: number, granted: number) => {
      const due = world.step(waitMs);
      expect(new Set(due.map((index) => world.pods[index].zone)).size).toBeLessThanOrEqual(1);
      for (const index of due.slice(0, granted)) {
        const { revision, ready, zone } = world.pods[index];
        expect(revision).not.toBe(world.set.revision);
        world.replace(index);
        const down = world.pods.filter((pod) => !pod.ready);
        const isWithinLimits = down.every((pod) => pod.zone === zone) && down.length <= chosen.maxUnavailable;
        expect(isWithinLimits || !ready).toBe(true);
      }
    };
    for (const next of events) {
      if ('revise' in next) world.revise(next.revise);
      else if ('ready' in next) world.setReady(next.ordinal, next.ready);
      else if ('drained' in next) world.replace(next.drained);
      else evict(next.waitMs, next.granted);
    }
    // From here only pods of the wanted revision ever turn Ready.
    for (let round = 0; round < 30; round++) {
      evict(20_000, Infinity);
      world.pods.forEach(
        (pod, index) => pod.revision === world.set.revision && !pod.ready && world.setReady(index, true),
      );
    }
    expect(world.reason).toBe('Complete');
    expect(world.pods.filter(({ revision }) => revision !== world.set.revision)).toEqual([]);
  });
  fc.assert(property, { seed: 7, numRuns: 150 });
});
