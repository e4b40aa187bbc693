import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { toolchainFromEnvironment } from '../../../src/cli/toolchain.js';
import { CLAIMS, DEPLOYMENTS } from '../../../src/kube/resources.js';
import { run } from '../../../src/sandbox/processes.js';
import { findPrograms } from '../../../src/sandbox/programs.js';
import { manifestsIn } from '../../../src/surge/check/documents.js';
import { isRolledOut } from '../../support/surge-cluster.js';
import * as make from '../../support/surge.js';
import { cluster } from './cluster.js';

const REPAIR = { 'zonewarden.io/surge': 'repair' };
const RECORD = 'zonewarden.io/surge-repair';

function web(strategy: object | undefined, version: number) {
  return make.deployment(
    3,
    { ...make.antiAffinity(make.term()), containers: [{ name: 'main', image: `app:${version}` }] },
    strategy,
  );
}

function withHelm(helmVersion: string) {
  return async (ns, workload) => {
    const { helm } = await findPrograms({ ...toolchainFromEnvironment(), helmVersion });
    const chart = join(cluster.sandbox.directory, ns.name);
    mkdirSync(join(chart, 'templates'), { recursive: true });
    writeFileSync(join(chart, 'Chart.yaml'), '{apiVersion: v2, name: web, version: 1.0.0}');
    writeFileSync(join(chart, 'templates/web.yaml'), JSON.stringify(workload, null, 1));
    return run(helm, ['upgrade', '--install', 'web', chart, '-n', ns.name, '--disable-openapi-validation'], {
      env: cluster.sandbox.environment,
    });
  };
}

describe.each([
  ['server-side apply', (ns, workload) => ns.kubectl(['apply', '--server-side', '-f-'], JSON.stringify(workload))],
  ['Helm 3', withHelm('3')],
  ['Helm 4', withHelm('4')],
])('repair under %s', (_name, apply) => {
  test.each([undefined, make.rolling(1, 0)])('mends the strategy %j once, and it rolls', async (strategy) => {
    const ns = await cluster.namespace(REPAIR);
    expect(await apply(ns, web(strategy, 1))).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('changed the strategy'),
    });
    await expect.poll(async () => isRolledOut(await ns.get(DEPLOYMENTS, 'web'))).toBe(true);
    const { metadata, spec } = await ns.get(DEPLOYMENTS, 'web');
    expect(spec.strategy).toMatchObject(make.rolling(0, 1));
    expect(metadata.annotations[RECORD]).toMatch(/^anti-affinity-surge: /);
    expect(await apply(ns, web(strategy, 1))).toMatchObject({ code: 0 });
    expect((await ns.get(DEPLOYMENTS, 'web')).metadata.generation).toBe(metadata.generation);
    expect(await apply(ns, web(strategy, 2))).toMatchObject({ code: 0 });
    await expect.poll(async () => isRolledOut(await ns.get(DEPLOYMENTS, 'web'))).toBe(true);
    expect(await ns.events('SurgeRepaired')).not.toEqual([]);
    await ns.delete(DEPLOYMENTS, 'web');
  });
});

test('a manifest that leaves the strategy out shows no drift, and a strategy of its own ends the record', async () => {
  const ns = await cluster.namespace(REPAIR);
  const kubectl = (verb: string, strategy?: object) =>
    ns.kubectl([verb, '--server-side', '-f-'], JSON.stringify(web(strategy, 1)));
  await kubectl('apply');
  await expect.poll(() => kubectl('diff')).toMatchObject({ code: 0, stdout: '' });
  expect(await kubectl('apply', make.rolling(0, 2))).toMatchObject({ code: 0, stderr: '' });
  expect((await ns.get(DEPLOYMENTS, 'web')).metadata.annotations).not.toHaveProperty([RECORD]);
  await ns.delete(DEPLOYMENTS, 'web');
});

test('a claim that arrives after its Deployment, and will hang it, is reported then', async () => {
  const ns = await cluster.namespace({});
  await ns.create(DEPLOYMENTS, 'web', { spec: make.deployment(1, make.mounts()).spec });
  await ns.create(CLAIMS, 'data', { spec: make.claim('ReadWriteOncePod').spec });
  await expect
    .poll(async () => (await ns.events('SurgeWarning')).map(({ message }) => message).join())
    .toContain('the claim came later');
});

test('check reads each form of YAML as kubectl does', async () => {
  const scalars = '010 0o10 08 0x1F 0b11 1_000 1e3 +1 .5 1. 1:30 2001-12-14 y No on OFF tRue ~ null 1.2.3 -0'.split(
    ' ',
  );
  const forms = [
    ...scalars.map((scalar) => `v: ${scalar}`),
    'v: "x"# note',
    "v: 'x'# note",
    'v: [a]# note',
    'k:\n  v: [\n  "a",\n  "b"\n  ]',
    'k:\n  v: {\n  a: 1\n  }',
    'k:\n  v: "one\n  two"',
    'v: 1\nv: 2',
    'a: &a {x: 1, y: 2}\nv: {<<: *a, x: 3}',
    'v: !custom x',
    'v: !!str 010',
    'v:\tx',
    'on: 1',
  ];
  const text = forms
    .map((form, index) => `apiVersion: example.com/v1\nkind: Form\nmetadata: {name: f${index}}\n${form}\n`)
    .join('---\n');
  const output = await cluster.sandbox.kubectl(['label', '--local', '-f-', '-ojson', 'absent-'], text);
  const theirs = JSON.parse(`[${output.replaceAll('\n}\n{', '\n},{')}]`).map((object) => ({
    ...object,
    metadata: undefined,
  }));
  const ours = [...manifestsIn(text, 'forms')].map((manifest) => ({
    ...(manifest.object ?? { error: manifest.message }),
    metadata: undefined,
  }));
  expect(JSON.parse(JSON.stringify(ours))).toEqual(theirs);
});
