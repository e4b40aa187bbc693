import { mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath, VERSION } from '../../src/runtime/package.js';
import { runOrThrow } from '../../src/sandbox/processes.js';

// Packing builds, so it works on a copy, away from the dist that other tests run.
async function copyOfCheckout(scratch: string) {
  const copy = join(scratch, 'checkout');
  const script = `mkdir "$1" && git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$1"
    cd "$1" && git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm copy`;
  await runOrThrow('sh', ['-ec', script, 'sh', copy], { cwd: packagePath('') });
  return copy;
}

/** Gives the folder that it is installed in. */
async function install(scratch: string, source: string) {
  const cwd = mkdtempSync(join(scratch, 'user-'));
  writeFileSync(join(cwd, 'package.json'), '{}');
  await runOrThrow('npm', ['install', '--prefer-offline', '--no-audit', source], { cwd });
  return cwd;
}

test('npm pack and a git URL install the same files, and outside the checkout the demo runs', async () => {
  const scratch = mkdtempSync(join(tmpdir(), 'package-test-'));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const copy = await copyOfCheckout(scratch);
  const fromGit = await install(scratch, `git+file://${copy}`);
  symlinkSync(packagePath('node_modules'), join(copy, 'node_modules'));
  await runOrThrow('npm', ['pack'], { cwd: copy });
  await runOrThrow('tar', ['-xzf', `zonewarden-${VERSION}.tgz`, '-C', scratch], { cwd: copy });
  rmSync(copy, { recursive: true });

  const installed = join(fromGit, 'node_modules/zonewarden');
  expect(await runOrThrow('diff', ['-r', '--exclude=node_modules', join(scratch, 'package'), installed])).toBe('');
  expect(readdirSync(installed)).not.toContain('src');
  const command = (name: string, flag: string) =>
    runOrThrow(join(fromGit, 'node_modules/.bin', name), [flag], { cwd: fromGit });
  expect(await command('kubectl-zonewarden', '--help')).toContain('Usage: kubectl zonewarden');
  expect(await command('zonewarden', 'demo')).toContain('saw it: 1\n');
}, 420_000);
