import fs from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test, vi } from 'vitest';
import { seal } from '../../../src/agent/format.js';
import { StaticPods } from '../../../src/agent/static-pods.js';
import { Store } from '../../../src/agent/store.js';
import { checkpoint, nodePod, OTHER_UID, scratchFolder, UID } from './support/pods.js';

const FIXTURE = fileURLToPath(new URL('./fixtures/version-1', import.meta.url));
const WRITES = [
  'mkdirSync',
  'chmodSync',
  'openSync',
  'writeFileSync',
  'fchmodSync',
  'fsyncSync',
  'renameSync',
  'rmSync',
];

function save(store: Store, text: string, previous?) {
  const files = ['a', 'deep/er/b'].map((path) => ({ path, mode: 0o644, content: Buffer.from(text) }));
  const manifest = nodePod({ container: { image: text }, spec: { volumes: [] } }).raw;
  return store.save(checkpoint(), { manifest, volumes: [{ name: 'v', files }] }, previous);
}

/** The image and each file, read as a kubelet would. */
function contentsOf({ manifest: { spec } }) {
  const files = ['a', 'deep/er/b'].map((path) => fs.readFileSync(join(spec.volumes[0].hostPath.path, path), 'utf8'));
  return [spec.containers[0].image, ...files];
}

/** Runs the work and gives the names of its writes. From the given one on, none reaches the disk, as after a kill. */
function writesOf(work: () => void, fatal = Infinity) {
  const calls: string[] = [];
  for (const name of WRITES) {
    const real = fs[name];
    vi.spyOn(fs, name as 'rmSync').mockImplementation((...args) => {
      if (name === 'writeFileSync' && calls.length === fatal) real(args[0], args[1].slice(0, 2));
      if (calls.push(name) > fatal) throw new Error('killed');
      return real(...args);
    });
  }
  try {
    work();
  } catch (error) {
    if (calls.length <= fatal) throw error;
  } finally {
    vi.restoreAllMocks();
  }
  return calls;
}

test('a kill at any point of a save leaves the old checkpoint or the new one, and the next save tidies up', () => {
  const outcomes = new Set<string>();
  for (let fatal = 0, isFinished = false; !isFinished; fatal++) {
    const folder = scratchFolder();
    const store = new Store(folder);
    const old = save(store, 'old');
    const work = () => {
      save(store, 'new', old);
      store.sweep(store.inventory(), new Map());
    };
    isFinished = writesOf(work, fatal).length <= fatal;
    outcomes.add(contentsOf(store.read(UID)).join());

    const { generation, fallback } = save(store, 'next', store.read(UID));
    store.sweep(store.inventory(), new Map());
    expect(fs.readdirSync(join(folder, 'checkpoints', UID)).sort()).toEqual(
      ['checkpoint.json', generation, fallback.generation].sort(),
    );
  }
  expect([...outcomes]).toEqual(['old,old,old', 'new,new,new']);
});

test('every file is synced before the rename that commits it, and the folder after', () => {
  const calls = writesOf(() => save(new Store(scratchFolder()), 'new')).join(' ');
  expect(calls.match(/writeFileSync fchmodSync fsyncSync/g)).toHaveLength(3);
  expect(calls).toMatch(/fsyncSync renameSync openSync fsyncSync$/);
});

test('saving the same again writes nothing', () => {
  const store = new Store(scratchFolder());
  save(store, 'same');
  const previous = store.read(UID);
  expect(writesOf(() => save(store, 'same', previous))).toEqual([]);
});

test('the data of an active copy outlives a newer save', () => {
  const store = new Store(scratchFolder());
  const old = save(store, 'old');
  save(store, 'new', old);
  store.sweep(store.inventory(), new Map([[UID, 0]]));
  expect(contentsOf(old)).toEqual(['old', 'old', 'old']);
});

test('a checkpoint of format 1 opens', () => {
  const { sound, damaged } = new Store(FIXTURE).inventory();
  expect([...damaged]).toEqual([]);
  expect(sound.get(UID)).toMatchObject({
    lineage: 'kube-system/DaemonSet/api',
    files: [{ path: 'config/level', mode: 0o644 }],
    manifest: { metadata: { name: 'api-checkpoint' } },
    state: { standing: 'placed', wasReady: true },
  });
});

test.each([
  ['is not JSON', (text: string) => text.slice(0, 100)],
  ['does not match its checksum', (text: string) => text.replace('"main"', '"nain"')],
  ['is version 2', (text: string) => text.replace('"version": 1', '"version": 2')],
  ['outside its folder', () => seal(checkpoint({}, { files: [{ path: '../../x', mode: 0, sha256: '' }] }))],
  ['another namespace', () => seal(checkpoint({}, { namespace: 'default' }))],
  ["another pod's folder", () => seal(checkpoint({}, { uid: OTHER_UID }))],
  ['missing or has changed', () => seal(checkpoint({}, { files: [{ path: 'x', mode: 0, sha256: '' }] }))],
])('damage is named, and the files are left to be looked at: %s', (message, spoil) => {
  const folder = scratchFolder();
  fs.cpSync(FIXTURE, folder, { recursive: true });
  const record = join(folder, 'checkpoints', UID, 'checkpoint.json');
  fs.writeFileSync(record, spoil(fs.readFileSync(record, 'utf8')));
  const store = new Store(folder);
  store.sweep(store.inventory(), new Map());
  expect(store.inventory()).toEqual({ sound: new Map(), damaged: new Map([[UID, expect.stringContaining(message)]]) });
});

test('no name leaves the folder', () => {
  const folder = scratchFolder();
  const store = new Store(folder);
  const manifest = nodePod().raw;
  expect(() => store.save(checkpoint({}, { uid: '../x' }), { manifest, volumes: [] })).toThrow("not a pod's UID");
  expect(() => store.save(checkpoint(), { manifest, volumes: [{ name: '..', files: [] }] })).toThrow('leaves');
  expect(fs.readdirSync(folder)).toEqual([]);
});

test("someone else's manifest is neither replaced nor removed, even under our name", () => {
  const folder = scratchFolder();
  const file = join(folder, `zonewarden-${UID}.json`);
  fs.writeFileSync(file, 'theirs');
  const staticPods = new StaticPods(folder);
  expect(() => staticPods.put(UID, nodePod().raw)).toThrow('not the agent');
  staticPods.removeCopies();
  expect(fs.readFileSync(file, 'utf8')).toBe('theirs');
});

test('a save that fails leaves no data behind, even where nothing is swept', () => {
  const folder = scratchFolder();
  const store = new Store(folder);
  const old = save(store, 'old');
  const files = ['a', 'b', 'b/c'].map((path) => ({ path, mode: 0o644, content: Buffer.from('new') }));
  const copy = { manifest: nodePod().raw, volumes: [{ name: 'v', files }] };
  expect(() => store.save(checkpoint(), copy, old)).toThrow('EEXIST');
  expect(fs.readdirSync(join(folder, 'checkpoints', UID)).sort()).toEqual(['checkpoint.json', old.generation]);
});

test('a sweep keeps the data of a save that failed after its rename', () => {
  const store = new Store(scratchFolder());
  save(store, 'old');
  const beforeTheSave = store.inventory();
  save(store, 'new', beforeTheSave.sound.get(UID));
  store.sweep(beforeTheSave, new Map());
  expect(contentsOf(store.read(UID))).toEqual(['new', 'new', 'new']);
});
