import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../dist/runtime/package.js';

/** Every match in the code and the charts' templates. */
export function foundInSource(pattern) {
  const files = ['src', 'charts/zonewarden/templates', 'charts/zonewarden-agent/templates'].flatMap((folder) =>
    readdirSync(packagePath(folder), { recursive: true, encoding: 'utf8' })
      .filter((file) => /\.(ts|yaml|tpl)$/.test(file))
      .map((file) => join(packagePath(folder), file)),
  );
  return new Set(files.flatMap((file) => readFileSync(file, 'utf8').match(pattern) ?? []));
}

export function requireSame(what, described, found) {
  const odd = [...described, ...found].filter((name) => !described.has(name) || !found.has(name));
  if (odd.length > 0) throw new Error(`scripts/reference and the source disagree on these ${what}: ${odd.join(', ')}`);
}
