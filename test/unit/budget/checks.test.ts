import { Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sampleCopies } from '../../../src/budget/checks/copies.js';
import { judgeField } from '../../../src/budget/checks/field.js';
import { Groups } from '../../../src/budget/checks/groups.js';
import { readItems } from '../../../src/budget/checks/items.js';
import { judgeMetric } from '../../../src/budget/checks/metric-page.js';
import { judgeAnswer } from '../../../src/budget/checks/prometheus-check.js';
import { Allowance, request } from '../../../src/budget/checks/request.js';
import { Sampler } from '../../../src/budget/checks/sampler.js';
import { CheckResults } from '../../../src/budget/state/check-results.js';
import { Collection } from '../../../src/kube/collection.js';
import { FairShare } from '../../../src/runtime/fair-share.js';
import { freePort, LOOPBACK } from '../../../src/sandbox/ports.js';
import { ManualClock } from '../../support/clock.js';
import { serve } from '../../support/pod-processes.js';
import { budget } from './support/objects.js';

const told = (fault) => fault?.value ?? fault?.problem ?? 'passes';

test.each([
  ['lag 0', {}, 'passes'],
  ['# HELP lag 9\r\nlag{a="b"} 0.0e0 1700000000\r\nlag_total 9\r\nslag 9\r\n', {}, 'passes'],
  ['lag{topic="a"} 0\nlag{topic="b",} 12\n', {}, '12'],
  ['lag{topic="a"} 0\nlag{topic="b"} 12\n', { topic: 'a' }, 'passes'],
  [String.raw`lag{x="} 0 \" ,",topic="é"} 3`, { topic: 'é' }, '3'],
  ['lag{topic="b"} 0\n', { topic: 'a' }, 'has no series of lag with those labels'],
  ['lag{a="b"} 0\n \t lag{a="c"} 7\n', {}, '7'],
  ['  lag 7', {}, '7'],
  ['other{x=" lag 9"} 1\n# lag 9\nlag 0\n', {}, 'passes'],
  ['lag NaN\n', {}, 'NaN'],
  ['lag +Inf\n', {}, 'Infinity'],
  ['lag\n', {}, 'NaN'],
  ['', {}, 'has no series of lag with those labels'],
])('the page %j with labels %j, however it is cut: %s', async (page, labels, verdict) => {
  const bytes = Buffer.from(page);
  const property = fc.asyncProperty(fc.array(fc.nat(bytes.length)), async (cuts) => {
    const ends = [...cuts.toSorted((left, right) => left - right), bytes.length];
    const chunks = ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
    expect(told(await judgeMetric(Readable.from(chunks), { metric: 'lag', labels, max: 0 }))).toBe(verdict);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

const REPLICAS = [
  { role: 'leader', current: true },
  { role: 'follower', current: true, lag: 0 },
  { role: 'follower', current: false, lag: 0 },
];
const STATUS = {
  replicas: REPLICAS,
  none: [],
  health: 'green',
  moving: 2,
  empty: '',
  ok: true,
  conditions: [{ type: 'Ready', status: 'False' }],
};

test.each([
  [{ field: 'status.health', in: ['green'] }, 'passes'],
  [{ field: 'status.ok', in: ['true'] }, 'passes'],
  [{ field: 'status.moving', in: [2] }, 'passes'],
  [{ field: 'status.moving', max: 0 }, '2'],
  [{ field: 'status.empty', max: 0 }, ''],
  [{ field: 'status.health', min: 0 }, 'green'],
  [{ field: 'status.conditions[type=Ready].status', in: ['True'] }, 'False'],
  [{ field: 'status.conditions[0].type', in: ['Ready'] }, 'passes'],
  [{ field: 'status.replicas[role=follower].current', in: ['true'] }, 'false'],
  [{ field: 'status.replicas[role=follower].lag', max: 0 }, 'passes'],
  [{ field: 'status.replicas[*].current', in: ['true'] }, 'false'],
  [{ field: 'status.replicas[*].role', in: ['leader', 'follower'] }, 'passes'],
  [{ field: 'status.replicas[*].lag', max: 0 }, 'has no value at status.replicas[*].lag'],
  [{ field: 'status.none[*].lag', max: 0 }, 'has no value at status.none[*].lag'],
  [{ field: '[*].health', in: ['green'] }, 'passes'],
  [{ field: 'status', in: ['x'] }, 'has no value at status'],
  [{ field: 'constructor.name', in: ['Object'] }, 'has no value at constructor.name'],
])('%j: %s', (expectation, verdict) => {
  expect(told(judgeField({ status: STATUS }, expectation))).toBe(verdict);
});

test.each([
  ['vector', [{ value: [1, '0'] }], 'passes'],
  ['vector', [], 'has an empty answer to the query'],
  ['vector', [{ value: [1, '1'] }, { value: [1, 'NaN'] }], 'answers the query with NaN'],
  ['scalar', [1, '1'], 'answers with a scalar, which is never empty'],
  ['vector', undefined, 'sent no query result'],
])("Prometheus's %s %j: %s", (resultType, result, verdict) => {
  expect(told(judgeAnswer({ status: 'success', data: { resultType, result } }, 'lag == 0'))).toBe(verdict);
});

test.each([
  ['lag == bool 0', '0', undefined, 'answers 0 to a query that uses bool'],
  ['min(lag <=\nBOOL 5)', '0', undefined, 'answers 0 to a query that uses bool'],
  ['lag == bool 0', '1', undefined, 'passes'],
  ['lag{type="x == bool"} == 0 # > bool', '0', undefined, 'passes'],
  ['lag == 0', '0', ['a store did not answer'], 'answers with warnings, so its data may be partial'],
])('the query %j gives %s with warnings %j: %s', (query, value, warnings, verdict) => {
  const data = { resultType: 'vector', result: [{ value: [1, value] }] };
  expect(told(judgeAnswer({ status: 'success', warnings, data }, query))).toBe(verdict);
});

describe('a pass', () => {
  async function sampled(more = {}) {
    const clock = new ManualClock();
    const results = new CheckResults(clock);
    const subject = budget({ checks: [{ name: 'up', ...more }] });
    const begin = async (afterMs = 1) => {
      await clock.advance(afterMs);
      return results.begin(subject, subject.spec.checks[0]);
    };
    expect(results.waitOf(subject).kind).toBe('unsampled');
    (await begin())(undefined);
    return { clock, results, subject, begin, wait: () => results.waitOf(subject)?.kind };
  }

  test('counts only if its sample began after the last loss was made good', async () => {
    const { results, subject, begin, wait } = await sampled();
    expect(wait()).toBeUndefined();
    const early = await begin();
    results.noteChange(subject);
    early(undefined);
    expect(wait()).toBe('recovering');
    (await begin())(undefined);
    expect(wait()).toBeUndefined();
  });

  test('lapses when it is not renewed, and when the check is edited', async () => {
    const { clock, results, subject, wait } = await sampled();
    const stamp = results.stampOf(subject);
    await clock.advance(25_000);
    expect([wait(), results.stampOf(subject)]).toEqual([undefined, stamp]);
    await clock.advance(1);
    expect(wait()).toBe('unsampled');
    expect(results.stampOf(subject)).not.toBe(stamp);
    expect((await sampled()).results.waitOf(budget({ checks: [{ name: 'up', httpGet: {} }] })).kind).toBe('unsampled');
    expect(results.waitOf(budget())).toBeUndefined();
  });

  test('is held from the last failure', async () => {
    const { begin, wait } = await sampled({ holdSeconds: 5 });
    (await begin(4000))({ kind: 'value', value: '1', subject: 'app-0' });
    for (const [afterMs, kind] of [
      [1000, 'holding'],
      [4999, 'holding'],
      [1, undefined],
    ]) {
      (await begin(afterMs))(undefined);
      expect(wait()).toBe(kind);
    }
  });
});

describe("a namespace's share", () => {
  const ZEROS = `[${'0,'.repeat(300_000)}0]`;
  const nested = (depth: number, text: string) => '['.repeat(depth) + text + ']'.repeat(depth);
  const pageOf = (text: string) => Readable.from([Buffer.from(text)]);

  test('a long path costs no more than the answer is large', () => {
    const [answer, before] = [JSON.parse(nested(84, ZEROS)), process.cpuUsage()];
    expect(told(judgeField(answer, { field: '[*]'.repeat(85), max: 0 }))).toBe('passes');
    expect(process.cpuUsage(before).user / 1000).toBeLessThan(1000);
  });

  test.each([
    [nested(101, '0'), { field: '[*]' }, 'nested more than 100 deep'],
    [JSON.stringify(Array(300).fill({ at: 'a -> b' })), { field: '[*]', member: 'at' }, 'more than 256 copies'],
  ])('copies that would cost without bound are refused: %#', async (text, source, problem) => {
    const groups = new Groups(source, ['a', 'b'], new Map());
    await expect(readItems(pageOf(text), source, (item) => groups.add(item, 'a'))).rejects.toThrow(problem);
  });

  test('the groups that are remembered have a limit', async () => {
    const pod = { name: 'a', uid: 'a' };
    const census = { budget: {}, healthyPods: () => [pod], pods: () => [pod], losses: () => [], zoneOf: () => 'a' };
    const pods = { askAll: (_pods, { read }) => read(pageOf('[1, 2]'), pod, String) };
    const clock = new ManualClock();
    const sampleBeside = (size: number) =>
      sampleCopies(pods, {
        source: { field: '[*]', minAvailable: 1 },
        census: { budget: {}, ...census, totals: () => ({ expected: 1 }) },
        selected: [pod],
        allowance: new Allowance(clock, new FairShare(clock, 1), 'ns', 1000),
        others: () => [{ sets: [], sizes: { size } }],
        hasLeft: () => false,
      });
    expect(told(await sampleBeside(399_999))).toBe('passes');
    expect(told(await sampleBeside(400_000))).toBe('is past its limit on groups');
  });

  test('a connection is charged for what cannot be timed', async () => {
    const [clock, port] = [new ManualClock(), await freePort()];
    onTestFinished((await serve(LOOPBACK, port, (_request, response) => response.end())).stop);
    const share = new FairShare(clock, 0.2);
    share.spend('ns', () => (clock.now = () => 312.5));
    expect(share.restMs('ns')).toBe(0);
    await request({ host: LOOPBACK, port, mostBytes: 1 }, new Allowance(clock, share, 'ns', 1000), async () => 0);
    expect(share.restMs('ns')).toBeGreaterThan(0);
  });

  test('a check that an eviction waits for goes before those that hang', async () => {
    const clock = new ManualClock();
    const [budgets, pods, started] = [new Collection(), new Collection(), []];
    const sampler = new Sampler({ clock }, { budgets, topology: { pods } }, new CheckResults(clock));
    sampler.sample = ({ name }) => new Promise(() => started.push(name));
    for (let index = 0; index < 200; index++) budgets.put(budget({ checks: [{ name: 'up' }] }, `hanging-${index}`));
    const healthy = budget({ selector: {}, checks: [{ name: 'up' }] }, 'healthy');
    budgets.put(healthy);
    sampler.demand(healthy);
    sampler.run();
    expect([started[0], started.length]).toEqual(['healthy', 16]);
  });
});
