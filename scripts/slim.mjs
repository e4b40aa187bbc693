// Takes out of an image's files what no running command reads.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';

rmSync('dist/sandbox', { recursive: true });
rmSync('node_modules/@types', { recursive: true, force: true });
for (const file of readdirSync('node_modules', { recursive: true })) {
  if (/\.(d\.[cm]?ts|map)$/.test(file)) rmSync(join('node_modules', file), { recursive: true, force: true });
}
