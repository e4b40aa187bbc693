import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf } from '../runtime/errors.js';
import type { Copy } from './copy.js';
import { createFile, ensureFolder, ifPresent, namesIn, removeFile, replaceFile, syncFolder } from './disk.js';
import { digest, GENERATION, isContained, seal, UID, unseal, type Checkpoint } from './format.js';

export interface Inventory {
  sound: Map<string, Checkpoint>;
  /** What is wrong, by the pod's UID. */
  damaged: Map<string, string>;
}

const RECORD = 'checkpoint.json';

/** The checkpoints on the node's disk. Data goes into a new folder, and one rename of the record commits it. */
export class Store {
  private readonly root: string;

  constructor(stateFolder: string) {
    this.root = join(stateFolder, 'checkpoints');
  }

  /** Throws if it is damaged. */
  read(uid: string): Checkpoint | undefined {
    const text = ifPresent(() => fs.readFileSync(join(this.folderOf(uid), RECORD), 'utf8'));
    if (text === undefined) return undefined;
    const checkpoint = unseal(text);
    if (checkpoint.uid !== uid) throw new Error("it is in another pod's folder");
    const damageIn = ({ files, generation }: Pick<Checkpoint, 'files' | 'generation'>): string | undefined =>
      files.find(({ path, sha256 }) => {
        const content = ifPresent(() => fs.readFileSync(join(this.folderOf(uid), generation, path)));
        return !content || digest(content) !== sha256;
      })?.path;
    const damaged = damageIn(checkpoint);
    if (damaged) throw new Error(`its file ${damaged} is missing or has changed`);
    return checkpoint.fallback && damageIn(checkpoint.fallback) ? { ...checkpoint, fallback: undefined } : checkpoint;
  }

  inventory(): Inventory {
    const inventory: Inventory = { sound: new Map(), damaged: new Map() };
    for (const uid of this.uids()) {
      try {
        const checkpoint = this.read(uid);
        if (checkpoint) inventory.sound.set(uid, checkpoint);
      } catch (error) {
        inventory.damaged.set(uid, messageOf(error));
      }
    }
    return inventory;
  }

  /** Gives `previous` itself, and writes nothing, if the copy is the same. */
  save(about: Omit<Checkpoint, 'generation' | 'files' | 'manifest'>, copy: Copy, previous?: Checkpoint): Checkpoint {
    const contents = copy.volumes.flatMap(({ name, files }) =>
      files.map((file) => ({ ...file, path: `${name}/${file.path}` })),
    );
    const paths = [...copy.volumes.map(({ name }) => name), ...contents.map(({ path }) => path)];
    if (!paths.every(isContained)) throw new Error('a path leaves the folder of the checkpoint');
    const files = contents.map(({ path, mode, content }) => ({ path, mode, sha256: digest(content) }));
    const isSameData = previous && JSON.stringify(previous.files) === JSON.stringify(files);
    // The name shows in the mirror pod, so it must not be derived from the data.
    const generation = isSameData ? previous.generation : `data-${randomBytes(6).toString('hex')}`;
    const data = join(this.folderOf(about.uid), generation);

    const manifest = structuredClone(copy.manifest);
    for (const { name } of copy.volumes) {
      manifest.spec?.volumes?.push({ name, hostPath: { path: join(data, name), type: 'Directory' } });
    }
    if (isSameData && JSON.stringify(previous.manifest) === JSON.stringify(manifest)) return previous;
    // However often the data changes, the fallback is the last that a container is known to have been Ready on.
    const good = previous?.fallback ?? (previous?.state.wasReady ? previous : undefined);
    const outdatedAt = about.state.confirmedAt;
    const fallback = good && { generation: good.generation, files: good.files, manifest: good.manifest, outdatedAt };
    const checkpoint = { ...about, generation, files, manifest, ...(fallback && { fallback }) };

    for (const folder of [this.root, dirname(data), data]) ensureFolder(folder, 0o700);
    // Containers of any user read these, through a mount that starts below the closed folders.
    const folders = new Set(copy.volumes.map(({ name }) => name));
    for (const { path } of contents) for (let up = dirname(path); up !== '.'; up = dirname(up)) folders.add(up);
    try {
      for (const folder of [...folders].sort()) ensureFolder(join(data, folder), 0o755);
      if (!isSameData) for (const { path, content, mode } of contents) createFile(join(data, path), content, mode);
      for (const folder of folders) syncFolder(join(data, folder));
    } catch (error) {
      // An active or damaged checkpoint is not swept, so each retry would leave another folder.
      if (!isSameData) fs.rmSync(data, { recursive: true, force: true });
      throw error;
    }
    this.commit(checkpoint);
    return checkpoint;
  }

  commit(checkpoint: Checkpoint): void {
    replaceFile(join(this.folderOf(checkpoint.uid), RECORD), seal(checkpoint));
  }

  /** Removes superseded data and what an interrupted save left. A pod whose copy is active keeps all its data. */
  sweep(
    { sound, damaged }: Inventory,
    active: ReadonlyMap<string, unknown>,
    attempt = (_uid: string, work: () => void): void => work(),
  ): void {
    for (const uid of this.uids().filter((each) => !damaged.has(each) && !active.has(each))) {
      const current = sound.get(uid);
      attempt(uid, () => (current ? this.removeDataBut(uid, current) : this.remove(uid)));
    }
  }

  remove(uid: string): void {
    // The record goes first, so that an interruption leaves no checkpoint with half its data.
    removeFile(join(this.folderOf(uid), RECORD));
    fs.rmSync(this.folderOf(uid), { recursive: true, force: true });
  }

  removeAll(): void {
    for (const uid of this.uids()) this.remove(uid);
    if (namesIn(this.root).length === 0) ifPresent(() => fs.rmdirSync(this.root));
  }

  private removeDataBut(uid: string, { generation, fallback }: Checkpoint): void {
    const kept = [generation, fallback?.generation];
    for (const name of namesIn(this.folderOf(uid)).filter((each) => GENERATION.test(each) && !kept.includes(each))) {
      // After a save that failed past its rename, the record on the disk is newer than the inventory.
      const stored = this.read(uid);
      if (name !== stored?.generation && name !== stored?.fallback?.generation)
        fs.rmSync(join(this.folderOf(uid), name), { recursive: true });
    }
  }

  private uids(): string[] {
    return namesIn(this.root).filter((name) => UID.test(name));
  }

  private folderOf(uid: string): string {
    if (!UID.test(uid)) throw new Error(`"${uid}" is not a pod's UID`);
    return join(this.root, uid);
  }
}
