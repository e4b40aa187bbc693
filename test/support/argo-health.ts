import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { packagePath } from '../../src/runtime/package.js';
import { runOrThrow } from '../../src/sandbox/processes.js';
import { application } from './install-programs.js';

const CHECKS = parse(
  /```yaml\n(resource\.customizations[^`]*)```/.exec(readFileSync(packagePath('docs/operations.md'), 'utf8'))[1],
);

function literal(value) {
  if (typeof value !== 'object') return JSON.stringify(value);
  const key = (name: string) => (Array.isArray(value) ? '' : `[${literal(name)}]=`);
  return `{${Object.entries(value)
    .flatMap(([name, each]) => (each === null ? [] : key(name) + literal(each)))
    .join()}}`;
}

/** Runs the manual's health check as Argo CD does: in Lua 5.1, with no string library. */
export async function argoHealth(object) {
  const check = CHECKS[`resource.customizations.health.zonewarden.io_${object.kind}`];
  const input = `obj = ${literal(object)}
    string, math, getmetatable("").__index = nil, nil, nil
    local health = (function()\n${check}\nend)()
    io.write(health.status, ": ", health.message)`;
  return runOrThrow(await application('lua'), ['-'], { input });
}
