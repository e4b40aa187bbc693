import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ROUTES } from '../../src/feature/feature.js';
import { BACKOFF_POLICIES, ZONE_BUDGETS } from '../../src/kube/resources.js';
import { packagePath } from '../../src/runtime/package.js';
import { runOrThrow } from '../../src/sandbox/processes.js';
import { ACCEPTED, refused } from '../support/answers.js';
import { useCluster } from '../support/cluster.js';
import { buildRelease } from '../support/release.js';
import { reviewer, storedCertificates } from '../support/review.js';
import { kafka, ON_DELETE, setImage, TestRollout } from '../support/rollout.js';

const RELEASE = mkdtempSync(join(tmpdir(), 'release-'));
const CURRENT = packagePath('');
beforeAll(() => buildRelease(RELEASE));
afterAll(() => rmSync(RELEASE, { recursive: true }));
const cluster = useCluster({ root: RELEASE, replicas: 1, values: { budgets: { reservationSeconds: 900 } } });

/** What the release has and the current code lacks. */
async function lost(listIn: (root: string) => string[] | Promise<string[]>) {
  const [released, current] = [await listIn(RELEASE), new Set(await listIn(CURRENT))];
  expect(released.length).toBeGreaterThan(3);
  return released.filter((item) => !current.has(item));
}

/** Every field of a schema with its type, and every choice of an enum. */
function fieldsOf(schema, path = ''): string[] {
  return [
    `${path}: ${schema.type}`,
    ...(schema.enum ?? []).map((choice) => `${path} = ${choice}`),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, field]) => fieldsOf(field, `${path}.${name}`)),
    ...(schema.items ? fieldsOf(schema.items, `${path}[]`) : []),
  ];
}

function read(...path: string[]) {
  return parse(readFileSync(join(...path), 'utf8'));
}

describe('all that the release offered remains', () => {
  test('commands and flags', async () => {
    const flagsIn = async (root: string) => {
      const script = `const { Command } = await import('commander');
        Command.prototype.parseAsync = async function () {
          for (const command of this.commands) for (const { flags } of command.options) console.log(command.name(), flags);
        };
        await import('./dist/cli/main.js');`;
      return (await runOrThrow(process.execPath, ['--input-type=module', '-e', script], { cwd: root })).split('\n');
    };
    expect(await lost(flagsIn)).toEqual([]);
  });

  test('routes', async () => {
    const released = await import(join(RELEASE, 'dist/runtime/feature.js'));
    expect(ROUTES).toMatchObject(released.ROUTES);
  });

  test.each(['zonewarden', 'zonewarden-agent'])('the values of the chart %s', async (chart) => {
    expect(await lost((root) => fieldsOf(read(root, 'charts', chart, 'values.schema.json')))).toEqual([]);
  });

  test('API fields', async () => {
    const fieldsIn = (root: string) => {
      const folder = join(root, 'charts/zonewarden/definitions');
      return readdirSync(folder).flatMap((file) =>
        read(folder, file).spec.versions.flatMap(({ name, schema }) =>
          fieldsOf(schema.openAPIV3Schema, `${file} ${name}`),
        ),
      );
    };
    expect(await lost(fieldsIn)).toEqual([]);
  });
});

/** Each metric's name and type, and the label names of its series. */
async function metricsOf({ healthUrl }) {
  const lines = (await (await fetch(`${healthUrl}/metrics`)).text()).split('\n');
  const shapes = lines.filter((line) => /^(# TYPE )?zonewarden_/.test(line));
  return [...new Set(shapes.map((line) => (line.startsWith('#') ? line : line.replace(/="[^"]*"| \S+$/g, ''))))];
}

test('an installation carries on through helm upgrade --reuse-values, with old and new replicas together', async () => {
  const { installation } = cluster;
  const [old] = installation.replicas;
  const [guarded, raced, rolled] = [await cluster.namespace(), await cluster.namespace(), await cluster.namespace()];
  for (const ns of [guarded, raced, rolled]) {
    await ns.statefulSet('kafka', 6, { spec: ON_DELETE });
    await ns.budget('kafka', { maxUnavailable: 2 });
  }
  await guarded.create(BACKOFF_POLICIES, 'all', { spec: { selector: {} } });
  const review = await reviewer(guarded);
  expect(await review(old, 'kafka-0')).toMatchObject({ allowed: true });
  expect(await guarded.evict('kafka-1')).toEqual(refused(/zone a is disrupted/));

  const rollout = await TestRollout.create(rolled);
  await rollout.until('Complete');
  const witness = await rolled.witness();
  rolled.behave((pod) => ({ startMs: pod.node[0] === 'b' ? Infinity : 0 }));
  await setImage(rolled, 2);
  await rollout.until('WaitingForPods', 'zone b (kafka-1 not ready, kafka-4 not ready)');
  const stored = async () => ({
    certificates: await storedCertificates(cluster),
    budget: (await guarded.get(ZONE_BUDGETS, 'kafka')).spec,
    policy: (await guarded.get(BACKOFF_POLICIES, 'all')).spec,
    reservations: (await guarded.ledger()).spec.reservations,
    batch: (await rollout.status()).batch,
  });
  const before = await stored();
  const releasedMetrics = await metricsOf(old);

  installation.root = CURRENT;
  await installation.upgrade({}, '--reuse-values');
  const current = await installation.startReplica();
  for (const replica of [old, current]) {
    expect((await review(replica, 'kafka-1')).status.message).toContain('zone a is disrupted (kafka-0 being evicted');
  }
  const race = await reviewer(raced);
  for (let round = 0; round < 4; round++) {
    const names = round % 2 ? kafka(0, 1) : kafka(1, 0);
    const verdicts = await Promise.all([race(old, names[0]), race(current, names[1])]);
    const winners = names.filter((_, index) => verdicts[index].allowed);
    expect(winners).toHaveLength(1);
    await raced.evictEventually(winners[0]);
    await expect.poll(() => raced.reserved()).toEqual([]);
    await raced.untilSeen();
  }

  old.daemon.signal('SIGTERM');
  await old.daemon.exited;
  expect(await stored()).toMatchObject(before);
  expect(await guarded.evict('kafka-1')).toEqual(refused(/zone a is disrupted \(kafka-0 being evicted/));
  // Some series are there only while a zone waits.
  await expect.poll(() => metricsOf(current)).toContainEqual(expect.stringMatching(/^zonewarden_zone_waiting_seconds/));
  const whileWaiting = await metricsOf(current);
  expect(await guarded.evict('kafka-0')).toEqual(ACCEPTED);
  await guarded.evictEventually('kafka-1');
  rolled.releaseReplacements();
  await rollout.untilComplete(2);
  expect(rollout.left).toEqual(kafka(3, 0, 4, 1, 5, 2));
  expect(witness.mostZonesDown).toBe(1);
  await expect
    .poll(async () => [...whileWaiting, ...(await metricsOf(current))])
    .toEqual(expect.arrayContaining(releasedMetrics));
});
