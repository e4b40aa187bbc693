import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packagePath } from '../../../src/runtime/package.js';
import { definitionFiles } from '../../../src/server/definitions.js';

test.each([...definitionFiles()])('%s is what `npm run generate` writes', (path, text) => {
  expect(readFileSync(packagePath(path), 'utf8')).toBe(text);
});
