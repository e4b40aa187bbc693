// Compiles src into dist.
import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';

const { status, error } = spawnSync('tsc', { stdio: 'inherit' });
if (error) throw error;
if (status !== 0) process.exit(1);
chmodSync('dist/cli/main.js', 0o755);
