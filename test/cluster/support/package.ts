import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../../src/runtime/package.js';
import { runOrThrow } from '../../../src/sandbox/processes.js';

// Packing builds, so it works on a copy, away from the dist that other tests run.
export async function copyOfCheckout(scratch: string) {
  const copy = join(scratch, 'checkout');
  const script = `mkdir "$1" && git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$1"
    cd "$1" && git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm copy`;
  await runOrThrow('sh', ['-ec', script, 'sh', copy], { cwd: packagePath('') });
  return copy;
}

/** Gives the folder that it is installed in. */
export async function install(scratch: string, source: string) {
  const cwd = mkdtempSync(join(scratch, 'user-'));
  writeFileSync(join(cwd, 'package.json'), '{}');
  await runOrThrow('npm', ['install', '--prefer-offline', '--no-audit', source], { cwd });
  return cwd;
}
