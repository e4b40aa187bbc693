import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { packagePath } from '../../../src/runtime/package.js';
import { run } from '../../../src/sandbox/processes.js';
import { Inventory } from '../../../src/surge/check/inventory.js';
import { reportOn } from '../../../src/surge/check/report.js';
import { claim, daemonSet, deployment, mounts, port } from '../../support/surge.js';

const SHOP = readFileSync(packagePath('test/unit/surge/fixtures/shop.yaml'), 'utf8');
const HANGING = daemonSet(port());

async function read(input: string | Buffer) {
  const inventory = new Inventory(false);
  await inventory.addFiles(['-'], 'default', Readable.from([Buffer.from(input)]));
  return reportOn(inventory, { mode: 'enforce', rules: {}, autoscaling: false });
}

describe('reading', () => {
  const windows = `\uFEFF${SHOP.replaceAll('\n', '\r\n')}`;
  test.each([
    ['UTF-8', SHOP],
    ['CRLF and a BOM', windows],
    ['UTF-16 from PowerShell', Buffer.from(windows, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(windows, 'utf16le').swap16()],
    ['UTF-16 with no BOM', Buffer.from(SHOP, 'utf16le')],
    ['a Latin-1 comment', Buffer.from(SHOP.replace('Two', 'Zwölf'), 'latin1')],
  ])('%s gives the same findings on the same lines', async (_, input) => {
    expect(await read(input)).toMatchObject({
      workloads: 2,
      errors: [],
      findings: [
        { rule: 'host-port-surge', name: 'ingress', namespace: 'default', line: 31 },
        { rule: 'rwo-volume-surge', name: 'wiki', namespace: 'docs', line: 47 },
      ],
    });
  });

  const line = JSON.stringify({ ...HANGING, metadata: { name: 'web', annotations: { text: '"}\\' } } });
  const lineOf = (text: string, field: string) => text.slice(0, text.indexOf(field)).split('\n').length;
  const [tabbed, repeated] = [JSON.stringify(HANGING, null, '\t'), `kind: Service\n${stringify(HANGING)}`];
  const onHost = stringify(daemonSet({ ...port(80, { hostPort: undefined }), hostNetwork: true }));
  test.each([
    ['JSON indented with tabs', tabbed, [lineOf(tabbed, 'hostPort')]],
    ['JSON objects in a row', `${line}\n\n${line}\n`, [1, 3]],
    ['JSON documents', `${line}\n---\n${line}\n`, [1, 3]],
    ['a JSON array', `[\n${line}]`, [2]],
    [
      'a typed list',
      JSON.stringify({ apiVersion: 'apps/v1', kind: 'DaemonSetList', items: [{ spec: HANGING.spec }] }),
      [1],
    ],
    ["YAML 1.1's yes", onHost.replace('hostNetwork: true', 'hostNetwork: yes'), [lineOf(onHost, 'containerPort')]],
    ['a repeated key', repeated, [lineOf(repeated, 'hostPort')]],
    ['a flow list that is not indented', `a:\n  b: [\n  c\n  ]\n`, []],
    ['nothing', '# empty\n---\n', []],
  ])('%s', async (_, input, lines) => {
    const { findings, errors } = await read(input);
    expect(errors).toEqual([]);
    expect(findings).toMatchObject(lines.map((each) => ({ verdict: 'refused', line: each })));
  });

  const bomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n');
  test.each([
    ['broken YAML', 'a: 1\n---\nb: 1\n\tc: 2\n', 4, 'not valid YAML'],
    ['an unknown alias', 'a: 1\nb: *c\n', 2, 'unidentified alias'],
    ['a circle', 'a: &a\n  b: *a\n', 2, 'inside its own anchor'],
    ['an alias bomb', `a0: &a0 x\n${bomb}`, 16, 'limit of 100000 values'],
    ['too many aliases', `- &a x\n${'- *a\n'.repeat(1001)}`, 1002, 'limit of 1000 aliases'],
    ['deep nesting', '['.repeat(2_000_000), 1, 'limit of 100 levels'],
    ['a huge file', Buffer.alloc(16 * 1024 * 1024 + 1, '#'), undefined, 'limit of 16 MiB'],
    ['a binary file', Buffer.from([1, 2, 0, 0]), undefined, 'not text'],
    ['a bad share', SHOP.replace('10%', 'ten'), 16, 'maxSurge must be a whole number'],
    ['a bad list', SHOP.replace('tolerations:', 'tolerations: all'), 25, 'tolerations must be array'],
    ['a retired API', stringify({ ...HANGING, apiVersion: 'extensions/v1beta1' }), 1, 'needs apiVersion: apps/v1'],
  ])('%s is an error', async (_, input, at, cause) => {
    const { errors } = await read(input);
    expect(errors.map((error) => [error.file, error.line, error.message])).toEqual([
      ['<stdin>', at, expect.stringContaining(cause)],
    ]);
  });
});

test.each([
  ['Deploymnet', '"Deploymnet" is no kind'],
  ['deployment', '"deployment" is no kind'],
  ['DaemonSet\u00a0', 'is no kind'],
  [undefined, 'it has no kind'],
])('a document whose kind is %j is an error', async (kind, cause) => {
  expect(JSON.stringify((await read(stringify({ ...HANGING, kind }))).errors)).toContain(
    JSON.stringify(cause).slice(1, -1),
  );
});

test('an unreadable document hides no other', async () => {
  const broken = ['a: b: c\n', stringify({ ...HANGING, spec: { updateStrategy: 'yes' } })];
  const { errors, findings } = await read([...broken, stringify(HANGING)].join('---\n'));
  expect([errors.length, findings.length]).toEqual([2, 1]);
});

test('workloads of kinds that the rules do not know are listed', async () => {
  const kinds = [
    ['apps.kruise.io/v1alpha1', 'DaemonSet'],
    ['apps.openshift.io/v1', 'DeploymentConfig'],
  ];
  const report = await read(JSON.stringify(kinds.map(([apiVersion, kind]) => ({ ...HANGING, apiVersion, kind }))));
  expect(report).toMatchObject({ workloads: 2, unjudged: [{ kind: 'DaemonSet' }, { kind: 'DeploymentConfig' }] });
});

test.each([
  ['dev', 'prod'],
  ['prod', 'dev'],
])('each workload goes by its nearest claim: %s, then %s', (...names) => {
  const inventory = new Inventory(false);
  for (const name of names) {
    inventory.addText(
      stringify(claim(name === 'dev' ? 'ReadWriteOnce' : 'ReadWriteMany')),
      `${name}/claim.yaml`,
      'default',
    );
    inventory.addText(stringify(deployment(1, mounts())), `${name}/wiki.yaml`, 'default');
  }
  expect(reportOn(inventory, { mode: 'enforce', rules: {}, autoscaling: false }).findings).toMatchObject([
    { file: 'dev/wiki.yaml' },
  ]);
});

describe('the command', () => {
  const check = (args: string[], input = '', cwd?: string) =>
    run(process.execPath, [packagePath('dist/cli/main.js'), 'check', ...args], { input, cwd, env: {} });

  test('it walks folders, goes on past a broken file, and names files and lines', async () => {
    const root = mkdtempSync(join(tmpdir(), 'check-test-'));
    onTestFinished(() => rmSync(root, { recursive: true }));
    mkdirSync(join(root, 'my apps'));
    symlinkSync(root, join(root, 'my apps', 'circle'));
    const files = {
      'broken.yml': 'a: b: c',
      'notes.md': 'a: b: c',
      '.hidden.yaml': 'a: b: c',
      'my apps/shop.YAML': SHOP,
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(root, name), text);

    const { code, stdout, stderr } = await check(['.', 'absent.yaml'], '', root);
    expect(code).toBe(2);
    expect(stderr).toMatch(/^absent.yaml: there is no such file or folder\nbroken.yml:1: it is not valid YAML.*\n$/);
    expect(stdout).toMatch(/^my apps\/shop.YAML:31: error: DaemonSet default\/ingress: host-port-surge: /);
    expect(stdout).toContain('Checked 2 workloads: 2 errors, 0 warnings, 2 unreadable inputs.');

    const sarif = await check(['my apps/shop.YAML', '-o', 'sarif'], '', root);
    const physicalLocation = { artifactLocation: { uri: 'my%20apps/shop.YAML' }, region: { startLine: 31 } };
    expect(sarif.code).toBe(1);
    expect(JSON.parse(sarif.stdout).runs[0].results[0]).toMatchObject({
      ruleId: 'host-port-surge',
      level: 'error',
      locations: [{ physicalLocation }],
    });
  });

  test('it says what it could not judge, which fails only with --strict', async () => {
    const input = stringify(deployment(2, port()));
    expect(await check(['-'], input)).toMatchObject({ code: 0, stdout: expect.stringContaining('could not judge') });
    const strict = await check(['-', '--strict', '-o', 'json'], input);
    expect(strict.code).toBe(1);
    expect(JSON.parse(strict.stdout)).toMatchObject({ findings: [], unjudged: [{ rule: 'host-port-surge' }] });
  });

  test('--rule sets a mode, and a name cannot forge a line', async () => {
    const input = JSON.stringify({ ...HANGING, metadata: { name: 'a\n\u001b[2J' } });
    const { code, stdout } = await check(['-', '--rule', 'host-port-surge=warn'], input);
    expect(code).toBe(0);
    expect(stdout).toContain('warning: DaemonSet default/a\\u000a\\u001b[2J: ');
  });

  test.each([[[]], [['-', '--rule', 'x=off']], [['--cluster', '--kubeconfig', 'absent']]])(
    '%j exits 2',
    async (args) => {
      expect(await check(args)).toMatchObject({ code: 2, stdout: '' });
    },
  );
});

test('a manifest damaged in any way gives a report, or an error with its place', () => {
  const junk = fc.oneof(
    fc.string(),
    fc.constantFrom('null', '[]', '{}', '&a ', '*a', '<<: ', '!!binary ', '\n---\n', '\t', '.inf', '-1'),
  );
  const cuts = fc.array(fc.tuple(fc.noBias(fc.nat(SHOP.length)), fc.nat(12), junk), { minLength: 1, maxLength: 3 });
  const outcomes = new Set();
  const property = fc.property(cuts, (edits) => {
    const text = edits.reduce(
      (before, [at, length, insert]) => before.slice(0, at) + insert + before.slice(at + length),
      SHOP,
    );
    const inventory = new Inventory(false);
    inventory.addText(text, 'shop.yaml', 'default');
    const { errors } = reportOn(inventory, { mode: 'enforce', rules: {}, autoscaling: false });
    outcomes.add(errors.length > 0 ? 'error' : 'report');
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
  expect(outcomes).toEqual(new Set(['report', 'error']));
});
