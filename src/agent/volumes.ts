import type { V1DownwardAPIVolumeFile, V1KeyToPath, V1VolumeProjection } from '@kubernetes/client-node';
import { posix } from 'node:path';
import { isContained } from './format.js';
import type { RawPod, Volume } from './pod.js';
import { fieldValue, NotStaticError, readSource, type SourceKind, type SourceReader } from './sources.js';

export interface LocalFile {
  path: string;
  mode: number;
  content: Buffer;
}

export interface LocalVolume {
  name: string;
  files: LocalFile[];
}

type Projected = Omit<LocalFile, 'mode'> & { mode?: number };

const DEFAULT_MODE = 0o644;
const SELF_SUFFICIENT = ['hostPath', 'emptyDir', 'image', 'nfs', 'downwardAPI'];

/** The volume that admission adds for the service account. */
export function isAccountVolume({ name, projected }: Volume): boolean {
  return name.startsWith('kube-api-access-') && !!projected?.sources?.some((source) => source.serviceAccountToken);
}

/** Every volume that becomes local data, in the form of a projected one. */
function asProjection({ secret, configMap, downwardAPI, projected }: Volume): Volume['projected'] {
  if (secret) return { ...secret, sources: [{ secret: { ...secret, name: secret.secretName } }] };
  if (configMap) return { ...configMap, sources: [{ configMap }] };
  // Only the kubelet can work out a resource, whose default is the node's capacity.
  if (downwardAPI?.items?.every(({ fieldRef }) => fieldRef)) return { ...downwardAPI, sources: [{ downwardAPI }] };
  return projected;
}

async function keyFiles(
  kind: SourceKind,
  reference: { name?: string; optional?: boolean; items?: V1KeyToPath[] },
  read: SourceReader,
): Promise<Projected[]> {
  const { data, binaryData } = await readSource(read, kind, reference);
  const entries = new Map([...data, ...binaryData]);
  if (!reference.items?.length) return [...entries].map(([path, content]) => ({ path, content }));
  return reference.items.flatMap(({ key, path, mode }) => {
    const content = entries.get(key);
    if (!content && !reference.optional) throw new NotStaticError(`${kind} ${reference.name} has no key ${key}`);
    return content ? [{ path, mode, content }] : [];
  });
}

function fieldFile({ path, mode, fieldRef }: V1DownwardAPIVolumeFile, pod: RawPod): Projected {
  const value = fieldRef && fieldValue(pod, fieldRef.fieldPath);
  if (value !== undefined) return { path, mode, content: Buffer.from(value) };
  throw new NotStaticError(`the projected file ${path} shows a resource. Move it to a downwardAPI volume`);
}

async function filesOf(source: V1VolumeProjection, pod: RawPod, read: SourceReader): Promise<Projected[]> {
  if (source.secret) return keyFiles('Secret', source.secret, read);
  if (source.configMap) return keyFiles('ConfigMap', source.configMap, read);
  if (source.downwardAPI) return (source.downwardAPI.items ?? []).map((item) => fieldFile(item, pod));
  const [kind] = Object.keys(source);
  if (!kind || source.serviceAccountToken || source.clusterTrustBundle?.optional) return [];
  throw new NotStaticError(`it projects a ${kind}, which only the API can supply`);
}

function refuseUnlessSelfSufficient(volume: Volume): void {
  const kind = Object.keys(volume).find((key) => key !== 'name') ?? 'emptyDir';
  if (SELF_SUFFICIENT.includes(kind)) return;
  const claim = volume.persistentVolumeClaim?.claimName;
  const what = claim ? `the claim ${claim}` : kind === 'ephemeral' ? 'an ephemeral claim' : `of type ${kind}`;
  throw new NotStaticError(`volume ${volume.name} is ${what}, which a kubelet cannot mount without the API`);
}

/** The volume's files, or undefined if a static pod can use the volume as it is. */
export async function localVolume(volume: Volume, pod: RawPod, read: SourceReader): Promise<LocalVolume | undefined> {
  const projection = asProjection(volume);
  if (!projection) {
    refuseUnlessSelfSufficient(volume);
    return undefined;
  }
  // The kubelet applies no fsGroup to a hostPath. Opening the file to all has the same effect inside the pod, and on
  // the host the folder above keeps everyone out. The owner must be able to read, to verify the file.
  const readers = pod.spec?.securityContext?.fsGroup === undefined ? 0o400 : 0o444;
  const files = new Map<string, LocalFile>();
  for (const source of projection.sources ?? []) {
    for (const file of await filesOf(source, pod, read)) {
      const path = posix.normalize(file.path);
      if (!isContained(path)) throw new NotStaticError(`the path ${file.path} leaves volume ${volume.name}`);
      const mode = ((file.mode ?? projection.defaultMode ?? DEFAULT_MODE) & 0o777) | readers;
      files.set(path, { path, mode, content: file.content });
    }
  }
  return { name: volume.name, files: [...files.values()] };
}
