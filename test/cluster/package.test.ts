import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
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

async function packed(copy: string) {
  await runOrThrow('npm', ['ci', '--ignore-scripts', '--prefer-offline'], { cwd: copy });
  await runOrThrow('npm', ['pack'], { cwd: copy });
  return join(copy, `zonewarden-${VERSION}.tgz`);
}

test.each([
  ['npm pack', packed],
  ['a git URL', (copy: string) => `git+file://${copy}`],
])(
  'installed from %s, outside the checkout, the demo runs',
  async (_how, source) => {
    const cwd = mkdtempSync(join(tmpdir(), 'package-test-'));
    onTestFinished(() => rmSync(cwd, { recursive: true }));
    writeFileSync(join(cwd, 'package.json'), '{}');
    await runOrThrow('npm', ['install', '--prefer-offline', await source(await copyOfCheckout(cwd))], { cwd });
    rmSync(join(cwd, 'checkout'), { recursive: true });

    expect(readdirSync(join(cwd, 'node_modules/zonewarden'))).not.toContain('src');
    expect(await runOrThrow(join(cwd, 'node_modules/.bin/kubectl-zonewarden'), ['--help'])).toContain(
      'Usage: kubectl zonewarden',
    );
    expect(await runOrThrow(join(cwd, 'node_modules/.bin/zonewarden'), ['demo'], { cwd })).toContain('saw it: 1\n');
  },
  420_000,
);
