// An API server's store, with the calls that the product makes. Watches hear of a write at once, so nothing races.

function merged(target, patch) {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merged(result[key], value);
  }
  return result;
}

/** Turns a path into `plural/namespace/name`, or a collection's into the start of that. */
function keyOf(path: string) {
  const parts = path.replace(/^\/(api|apis\/[^/]+)\/v1\/|\?.*/g, '').split('/');
  if (parts[0] === 'namespaces' && parts.length > 2) return `${parts[2]}/${parts[1]}/${parts[3] ?? ''}`;
  return parts[1] ? `${parts[0]}//${parts[1]}` : `${parts[0]}/`;
}

export class Store {
  version = 1;
  watchers: ((plural: string, object, isDeleted: boolean) => void)[] = [];
  private readonly objects = new Map();

  constructor(private readonly now: () => number) {}

  get(key: string) {
    return this.objects.get(key);
  }

  under(prefix: string) {
    return [...this.objects].filter(([key]) => key.startsWith(prefix)).map(([, object]) => object);
  }

  put(key: string, object) {
    const [plural, namespace, name] = key.split('/');
    const resourceVersion = `${++this.version}`;
    const identity = { namespace: namespace || undefined, name, resourceVersion };
    const uid = this.get(key)?.metadata.uid ?? `uid-${resourceVersion}`;
    const stored = { ...object, metadata: { uid, generation: 1, ...object.metadata, ...identity } };
    this.objects.set(key, stored);
    for (const watcher of this.watchers) watcher(plural, stored, false);
    return stored;
  }

  patch(key: string, patch: object) {
    return this.put(key, merged(this.get(key), patch));
  }

  remove(key: string) {
    const last = merged(this.get(key), { metadata: { resourceVersion: `${++this.version}` } });
    this.objects.delete(key);
    for (const watcher of this.watchers) watcher(key.split('/')[0], last, true);
  }

  client() {
    const find = async (path: string) => this.get(keyOf(path));
    const client = {
      on: () => client,
      find,
      get: async (path: string) => (await find(path)) ?? { metadata: { resourceVersion: `${this.version}` } },
      findDated: async (path: string) => this.get(keyOf(path)) && { body: await find(path), serverTime: this.now() },
      list: async (path: string) => this.under(keyOf(path)),
      each: async (path: string, _query, onItem) => {
        for (const object of this.under(keyOf(path))) onItem(object);
        return `${this.version}`;
      },
      create: async (path: string, object) => this.put(keyOf(path) + object.metadata.name, structuredClone(object)),
      replace: async (path: string, object) => {
        const stored = this.get(keyOf(path));
        if (stored.metadata.resourceVersion !== object.metadata.resourceVersion) return undefined;
        const part = path.endsWith('/status') ? 'status' : 'spec';
        return this.put(keyOf(path), { ...stored, [part]: JSON.parse(JSON.stringify(object[part])) });
      },
      mergePatch: async (path: string, patch: object) => this.patch(keyOf(path), patch),
    };
    return client;
  }
}
