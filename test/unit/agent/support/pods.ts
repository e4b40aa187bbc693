import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export const UID = '0a1b2c3d-0000-4000-8000-000000000001';
export const OTHER_UID = '0a1b2c3d-0000-4000-8000-000000000002';
export const KEYS = ['example.com/keep'];

export function nodePod({ name = 'api', uid = UID, metadata = {}, spec = {}, container = {}, status = {} } = {}) {
  const identity = { namespace: 'kube-system', name, uid, resourceVersion: '1' };
  const raw = {
    metadata: { ...identity, annotations: { [KEYS[0]]: 'true' }, ...metadata },
    spec: { containers: [{ name: 'main', image: 'main', ...container }], ...spec },
    status,
  };
  return { ...identity, raw };
}

/** Takes objects such as `{ 'Secret/keys': { password: 'x' } }`. */
export function readerOf(objects: Record<string, Record<string, string>> = {}) {
  return async (kind: string, name: string) => {
    const entries = objects[`${kind}/${name}`];
    if (!entries) return undefined;
    const data = new Map(Object.entries(entries).map(([key, value]) => [key, Buffer.from(value)]));
    return { data, binaryData: new Map() };
  };
}

export function checkpoint(state = {}, more = {}) {
  return {
    namespace: 'kube-system',
    name: 'api',
    uid: UID,
    lineage: 'kube-system/DaemonSet/api',
    generation: 'data-000000000000',
    files: [],
    manifest: nodePod().raw,
    state: { standing: 'placed', wasReady: true, confirmedAt: 0, boot: 'this', failedHandBacks: 0, ...state },
    ...more,
  };
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'checkpoint-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}
