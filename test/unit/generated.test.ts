import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { generatedFiles } from '../../scripts/reference/files.mjs';
import { packagePath } from '../../src/runtime/package.js';

const read = (path: string) => readFileSync(packagePath(path), 'utf8');

test.each([...generatedFiles()])('%s is what `npm run generate` writes', (path, text) => {
  expect(read(path)).toBe(text);
});

test('every link in the manual leads to a file, and to a heading that it has', () => {
  const pages = readdirSync(packagePath('docs'), { recursive: true, encoding: 'utf8' }).map((file) => `docs/${file}`);
  const anchorsOf = (page: string) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^-\w ]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [
    'README.md',
    'CONTRIBUTING.md',
    'SECURITY.md',
    ...pages.filter((file) => file.endsWith('.md')),
  ].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, file, anchor]) => {
        const target = file ? join(dirname(page), file) : page;
        return !existsSync(packagePath(target)) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
