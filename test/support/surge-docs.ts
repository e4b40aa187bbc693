import { readFileSync } from 'node:fs';
import { parse, parseAllDocuments } from 'yaml';
import { packagePath } from '../../src/runtime/package.js';

/** Each rule's section of the docs has a failing example, its message and the fixed part. */
export const EXAMPLES = readFileSync(packagePath('docs/surge.md'), 'utf8')
  .split(/^### /m)
  .slice(1)
  .map((section) => {
    const [failing, message, fixed] = [...section.matchAll(/^```\w+\n(.*?)^```/gms)].map((match) => match[1]);
    const objects = parseAllDocuments(failing).map((document) => document.toJS());
    const rule = section.split('\n')[0];
    return { rule, workload: objects.pop(), others: objects, message: message.trim(), fixedSpec: parse(fixed).spec };
  });
