import type { V1ObjectMeta } from '@kubernetes/client-node';

/** The client's types say `Date` where the JSON that we read holds a string. */
export type Wire<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;

export interface KubeObject {
  metadata?: Wire<V1ObjectMeta>;
}

export interface Identity {
  /** Empty for a cluster-scoped object. */
  namespace: string;
  name: string;
  uid: string;
  resourceVersion: string;
}

export function identityOf({ metadata }: KubeObject): Identity {
  return {
    namespace: metadata?.namespace ?? '',
    name: metadata?.name ?? '',
    uid: metadata?.uid ?? '',
    resourceVersion: metadata?.resourceVersion ?? '',
  };
}

/** One of our kinds. */
export interface Specified<Spec, Status> extends Identity {
  generation: number;
  spec: Spec;
  status?: Status;
}

/** Selections and windows are remembered by object, so a status update must not replace the spec. */
export function trimSpecified<Spec, Status>(
  raw: KubeObject & { spec: Spec; status?: Status },
  previous?: Specified<Spec, Status>,
): Specified<Spec, Status> {
  const generation = raw.metadata?.generation ?? 0;
  const { spec } = previous?.generation === generation ? previous : raw;
  return { generation, spec, status: raw.status, ...identityOf(raw) };
}

/** Compares two resource versions of one resource type. They are decimal integers of any length. */
export function isAtLeast(version: string, other: string): boolean {
  return version.length === other.length ? version >= other : version.length > other.length;
}

export function newest(versions: Iterable<string>): string {
  let result = '';
  for (const version of versions) if (isAtLeast(version, result)) result = version;
  return result;
}
