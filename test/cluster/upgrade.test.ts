import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { ROUTES } from '../../src/feature/feature.js';
import { BACKOFF_POLICIES, pathOf, ZONE_BUDGETS, ZONE_POLICIES } from '../../src/kube/resources.js';
import { packagePath } from '../../src/runtime/package.js';
import { runOrThrow } from '../../src/sandbox/processes.js';
import { ACCEPTED, refused } from '../support/answers.js';
import { useCluster } from '../support/cluster.js';
import { buildRelease, RELEASES } from '../support/release.js';
import { reviewer, storedCertificates } from '../support/review.js';
import { kafka, ON_DELETE, setImage, TestRollout } from '../support/rollout.js';

const CURRENT = packagePath('');
const ROOTS = RELEASES.map(() => mkdtempSync(join(tmpdir(), 'release-')));
const RELEASE = ROOTS.at(-1);
beforeAll(() => Promise.all(ROOTS.map((root, index) => buildRelease(root, RELEASES[index]))));
afterAll(() => {
  for (const root of ROOTS) rmSync(root, { recursive: true });
});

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
    const released = await import(join(RELEASE, 'dist/feature/feature.js'));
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

describe.each(RELEASES)('from %s', (commit) => {
  const root = ROOTS[RELEASES.indexOf(commit)];
  const cluster = useCluster({ root, replicas: 1, values: { budgets: { reservationSeconds: 900 } } });

  /** Stores what only the second release has. Gives a function that tests it afterwards. */
  async function storeNewerFormats() {
    const [backstopped, frozen, rostered] = [
      await cluster.namespace({}),
      await cluster.namespace({ frozen: 'true' }),
      await cluster.namespace(),
    ];
    for (const ns of [backstopped, frozen, rostered]) await ns.statefulSet();
    await backstopped.budget('kafka', { backstop: true });
    await expect.poll(() => backstopped.condition('Backstopped')).toMatchObject({ status: 'True' });
    const [{ metadata }] = await backstopped.builtInBudgets();
    const spec = { namespaceSelector: { matchLabels: { frozen: 'true' } }, frozen: true };
    await cluster.client.create(pathOf(ZONE_POLICIES), {
      apiVersion: ZONE_POLICIES.apiVersion,
      kind: ZONE_POLICIES.kind,
      metadata: { name: 'freeze' },
      spec,
    });
    await rostered.budget();
    await expect.poll(() => rostered.status()).toHaveProperty('roster');
    // Only the roster can tell a new process which zone that pod was in.
    await rostered.kubectl(['create', 'quota', 'none', '--hard=pods=5']);
    await rostered.kubectl(['delete', 'pod', 'kafka-0']);
    await expect.poll(() => rostered.status()).toMatchObject({ disruptedZones: 'a' });
    return async () => {
      expect(await frozen.evict('kafka-0')).toEqual(refused(/frozen/));
      expect([await rostered.dryRun('kafka-1'), await rostered.dryRun('kafka-3')]).toEqual([
        refused(/zone a is/),
        ACCEPTED,
      ]);
      backstopped.holdReplacements();
      expect([await backstopped.evict('kafka-0'), await backstopped.evict('kafka-3')]).toEqual([ACCEPTED, ACCEPTED]);
      expect(await backstopped.builtInBudgets()).toMatchObject([{ metadata: { uid: metadata.uid } }]);
    };
  }

  test('an installation carries on through helm upgrade --reuse-values, with old and new replicas together', async () => {
    const testNewerFormats = root === RELEASE ? await storeNewerFormats() : undefined;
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
    // That series is there only once a replica has patched a node.
    const releasedMetrics = (await metricsOf(old)).filter((line) => !line.startsWith('zonewarden_hint_patches'));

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
    await testNewerFormats?.();
    expect(await guarded.evict('kafka-1')).toEqual(refused(/zone a is disrupted \(kafka-0 being evicted/));
    // Some series are there only while a zone waits.
    await expect
      .poll(() => metricsOf(current))
      .toContainEqual(expect.stringMatching(/^zonewarden_zone_waiting_seconds/));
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
});
