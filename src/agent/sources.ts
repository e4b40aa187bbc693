import type { RawPod } from './pod.js';

/** Why a pod has no static copy. The message goes into an Event, so it holds names and never values. */
export class NotStaticError extends Error {}

export type SourceKind = 'Secret' | 'ConfigMap';
export type Entries = ReadonlyMap<string, Buffer>;

export interface SourceData {
  /** A Secret's `data`, or a ConfigMap's. */
  data: Entries;
  /** A ConfigMap's `binaryData`, which volumes show and the environment does not. */
  binaryData: Entries;
}

/** Reads an object of the pod's namespace. Undefined if there is none. */
export type SourceReader = (kind: SourceKind, name: string) => Promise<SourceData | undefined>;

export async function readSource(
  read: SourceReader,
  kind: SourceKind,
  { name = '', optional }: { name?: string; optional?: boolean },
): Promise<SourceData> {
  const source = name ? await read(kind, name) : undefined;
  if (!source && !optional) throw new NotStaticError(`${kind} ${name} does not exist`);
  return source ?? { data: new Map(), binaryData: new Map() };
}

/** The original's answer to a downward API reference. Undefined for what the kubelet knows best, such as an IP. */
export function fieldValue({ metadata = {}, spec }: RawPod, path: string): string | undefined {
  const [, map, key] = /^metadata\.(labels|annotations)(?:\['(.*)'\])?$/.exec(path) ?? [];
  if (map === 'labels' || map === 'annotations') {
    const entries = new Map(Object.entries(metadata[map] ?? {}));
    if (key !== undefined) return entries.get(key) ?? '';
    return [...entries.keys()]
      .sort()
      .map((name) => `${name}=${JSON.stringify(entries.get(name))}`)
      .join('\n');
  }
  return new Map([
    ['metadata.name', metadata.name],
    ['metadata.namespace', metadata.namespace],
    ['metadata.uid', metadata.uid],
    ['spec.serviceAccountName', spec?.serviceAccountName],
  ]).get(path);
}
