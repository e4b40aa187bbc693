// Lets `npm test` and `npm run demo` work on a fresh clone.
import { execFileSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';

const changedAt = (file) => (existsSync(file) ? statSync(file).mtimeMs : 0);
const isCurrent =
  existsSync('node_modules/typescript') &&
  changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json');

if (!isCurrent) execFileSync('npm', ['ci', '--include=dev', '--ignore-scripts'], { stdio: 'inherit' });
