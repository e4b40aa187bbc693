import fs from 'node:fs';
import { join } from 'node:path';
import { draftOf, ifPresent, namesIn, removeFile, replaceFile, hasErrorCode, synced } from './disk.js';
import { UID } from './format.js';
import type { RawPod } from './pod.js';

/** Takes the place of a pod's UID for the agent's own static copy. */
export const STANDBY = 'standby';

// Blanks at the end of the standby's manifest, which the kubelet passes over. They keep room for copies on a full disk.
const RESERVE_BYTES = 256 * 1024;
const BLOCK_BYTES = 8192;
const SIGNATURE = 'zonewarden.io/written-by';
const FILE_NAME = /^\.?zonewarden-([-0-9a-z]+)\.json(\.draft)?$/;

/** Our files in the kubelet's folder of manifests. A file is ours only if both its name and its content say so. */
export class StaticPods {
  constructor(private readonly folder: string) {}

  has(id: string): boolean {
    return this.textOf(id)?.includes(`"${SIGNATURE}"`) ?? false;
  }

  /** When each active copy was written, by the original's UID. */
  copies(): Map<string, number> {
    const uids = this.ids().filter((id) => id !== STANDBY && this.has(id));
    return new Map(uids.map((uid) => [uid, fs.statSync(this.pathOf(uid)).mtimeMs]));
  }

  read(id: string): RawPod {
    return JSON.parse(this.textOf(id) ?? '{}') as RawPod;
  }

  /** Gives false, and writes nothing, if it is there already. */
  put(id: string, pod: RawPod): boolean {
    const annotations = { ...pod.metadata?.annotations, [SIGNATURE]: 'zonewarden-agent' };
    const text = `${JSON.stringify({ ...pod, metadata: { ...pod.metadata, annotations } }, null, 2)}\n${' '.repeat(id === STANDBY ? RESERVE_BYTES : 0)}`;
    const existing = this.textOf(id);
    if (existing === text) return false;
    if (existing !== undefined && !this.has(id)) throw new Error(`${this.pathOf(id)} is not the agent's to replace`);
    try {
      replaceFile(this.pathOf(id), text);
    } catch (error) {
      if (id === STANDBY || !hasErrorCode(error, 'ENOSPC', 'EDQUOT') || !this.has(STANDBY)) throw error;
      this.giveUpReserve(Buffer.byteLength(text) + BLOCK_BYTES);
      replaceFile(this.pathOf(id), text);
    }
    return true;
  }

  remove(id: string): void {
    if (this.has(id)) removeFile(this.pathOf(id));
    else fs.rmSync(draftOf(this.pathOf(id)), { force: true });
  }

  removeCopies(): void {
    for (const id of this.ids()) if (id !== STANDBY) this.remove(id);
  }

  private giveUpReserve(bytes: number): void {
    const text = this.textOf(STANDBY) ?? '';
    const size = Math.max(Buffer.byteLength(text.trimEnd()), Buffer.byteLength(text) - bytes);
    synced(this.pathOf(STANDBY), 'r+', (descriptor) => fs.ftruncateSync(descriptor, size));
  }

  private ids(): string[] {
    const ids = namesIn(this.folder).map((name) => FILE_NAME.exec(name)?.[1] ?? '');
    return ids.filter((id) => id === STANDBY || UID.test(id));
  }

  private textOf(id: string): string | undefined {
    return ifPresent(() => fs.readFileSync(this.pathOf(id), 'utf8'));
  }

  private pathOf(id: string): string {
    return join(this.folder, `zonewarden-${id}.json`);
  }
}
