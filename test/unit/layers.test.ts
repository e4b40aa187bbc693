import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../src/runtime/package.js';
import { run } from '../../src/sandbox/processes.js';

const ALLOWED = [
  ['kube', '../runtime/clock.js'],
  ['rollout', '../budget/index.js'],
  ['budget/policy', '../count/census.js'],
  ['budget/admission', '../../feature/feature.js'],
  ['cli', '../server/serve.js'],
];
const REFUSED = [
  ['runtime', '../kube/client.js'],
  ['rollout', '../budget/policy/rule.js'],
  ['surge', '../budget/index.js'],
  ['budget/count', '../policy/rule.js'],
  ['budget/admission', '../controllers/ledger-controller.js'],
  ['server', '../drain/drain.js'],
  ['folder-with-no-row', '../runtime/clock.js'],
];

test('the linter refuses the imports that break the layers, and no others', async () => {
  const cwd = mkdtempSync(join(tmpdir(), 'layers-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  copyFileSync(packagePath('.oxlintrc.json'), join(cwd, '.oxlintrc.json'));
  const write = ([folder, target]: string[]) => {
    const file = `src/${folder}/uses-${basename(target, '.js')}.ts`;
    mkdirSync(join(cwd, dirname(file)), { recursive: true });
    writeFileSync(join(cwd, file), `export type { Thing } from '${target}';\n`);
    return file;
  };
  ALLOWED.forEach(write);
  const refused = REFUSED.map(write);
  const { stdout } = await run(process.execPath, [packagePath('scripts/lint.mjs'), '--format=json'], { cwd });
  expect(new Set(JSON.parse(stdout).diagnostics.map(({ filename }) => filename))).toEqual(new Set(refused));
});

test('the architecture page shows every folder', () => {
  const page = readFileSync(packagePath('docs/architecture.md'), 'utf8');
  const folders = readdirSync(packagePath('src'), { recursive: true, encoding: 'utf8' }).filter(
    (path) => !/\.(ts|md)$/.test(path),
  );
  expect(folders.filter((folder) => !page.includes(`\`${folder}\``))).toEqual([]);
});
