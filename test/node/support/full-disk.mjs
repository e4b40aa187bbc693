// Fills the file system of a folder, writes two copies there as the agent does, and prints what came of it.
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { STANDBY, StaticPods } from '../../../dist/agent/static-pods.js';

const [folder, standby] = process.argv.slice(2);
const pods = new StaticPods(folder);
const pod = (name) => ({ metadata: { name, annotations: { padding: 'x'.repeat(20_000) } } });
if (standby === 'with') pods.put(STANDBY, pod('standby'));
try {
  writeFileSync(join(folder, 'filler'), Buffer.alloc(2 ** 21));
} catch (error) {
  if (error.code !== 'ENOSPC') throw error;
}

const errors = [];
for (const name of ['etcd', 'apiserver']) {
  try {
    pods.put(randomUUID(), pod(name));
  } catch (error) {
    errors.push(error.code);
  }
}
const manifests = readdirSync(folder)
  .filter((name) => name !== 'filler')
  .map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')).metadata.name)
  .toSorted((left, right) => left.localeCompare(right));
process.stdout.write(JSON.stringify({ errors, manifests }));
