import fs from 'node:fs';
import { basename, dirname, join } from 'node:path';

export function hasErrorCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException | undefined)?.code ?? '');
}

/** The result, or undefined if the file is not there. */
export function ifPresent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT')) return undefined;
    throw error;
  }
}

export function namesIn(folder: string): string[] {
  return ifPresent(() => fs.readdirSync(folder)) ?? [];
}

export function synced(path: string, flags: string, change: (descriptor: number) => void = () => undefined): void {
  const descriptor = fs.openSync(path, flags, 0o600);
  try {
    change(descriptor);
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

export function syncFolder(folder: string): void {
  synced(folder, 'r');
}

/** Makes the folder if need be. Its parent must exist. */
export function ensureFolder(folder: string, mode: number): void {
  const existing = fs.statSync(folder, { throwIfNoEntry: false });
  if (existing && (existing.mode & 0o777) === mode) return;
  if (!existing) fs.mkdirSync(folder, { mode });
  fs.chmodSync(folder, mode);
  syncFolder(dirname(folder));
}

/** Fails if anything is there, so it follows no link. */
export function createFile(path: string, content: string | Buffer, mode: number): void {
  synced(path, 'wx', (descriptor) => {
    fs.writeFileSync(descriptor, content);
    fs.fchmodSync(descriptor, mode);
  });
}

/** The kubelet ignores a name that starts with a dot. */
export function draftOf(path: string): string {
  return join(dirname(path), `.${basename(path)}.draft`);
}

/** After a crash or a power cut at any point, the file is the old one or the new one. */
export function replaceFile(path: string, content: string): void {
  const draft = draftOf(path);
  fs.rmSync(draft, { force: true });
  try {
    createFile(draft, content, 0o600);
  } catch (error) {
    // On a full disk, half a draft would take the room that a copy needs.
    if (hasErrorCode(error, 'ENOSPC')) fs.rmSync(draft, { force: true });
    throw error;
  }
  fs.renameSync(draft, path);
  syncFolder(dirname(path));
}

export function removeFile(path: string): void {
  fs.rmSync(draftOf(path), { force: true });
  if (!fs.existsSync(path)) return;
  fs.rmSync(path);
  syncFolder(dirname(path));
}
