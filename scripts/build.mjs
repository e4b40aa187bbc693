// Compiles src into dist.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';

const { status, error } = spawnSync('tsc', { stdio: 'inherit' });
if (error) throw error;
if (status !== 0) process.exit(1);
chmodSync('dist/cli/main.js', 0o755);

// The compiler leaves the output of a source that has gone, and `npm pack` would ship it.
for (const built of readdirSync('dist', { recursive: true })) {
  if (!existsSync(join('src', built.replace(/\.js$/, '.ts'))))
    rmSync(join('dist', built), { recursive: true, force: true });
}
