import type { V1NodeSelector, V1PersistentVolume, V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { identityOf, type Identity, type Wire } from '../kube/identity.js';
import type { Subject } from './subject.js';

export interface Claim extends Identity {
  accessModes: readonly string[];
  volumeName: string | undefined;
}

export interface Volume extends Identity {
  accessModes: readonly string[];
  nodeAffinity: V1NodeSelector | undefined;
  /** NFS is mounted without being attached, so nothing holds it to one node. */
  isNfs: boolean;
  /** The claim that it names, as `namespace/name`, unless that has let it go. */
  reservedFor: string | undefined;
}

export function trimClaim(raw: Wire<V1PersistentVolumeClaim>): Claim {
  return { ...identityOf(raw), accessModes: raw.spec?.accessModes ?? [], volumeName: raw.spec?.volumeName };
}

export function trimVolume(raw: Wire<V1PersistentVolume>): Volume {
  const { accessModes = [], nodeAffinity, nfs, claimRef } = raw.spec ?? {};
  const isReserved = claimRef && raw.status?.phase !== 'Released' && raw.status?.phase !== 'Failed';
  const reservedFor = isReserved ? `${claimRef.namespace}/${claimRef.name}` : undefined;
  return {
    ...identityOf(raw),
    accessModes,
    nodeAffinity: nodeAffinity?.required,
    isNfs: nfs !== undefined,
    reservedFor,
  };
}

/** The claims that all of a workload's pods share, each with its place among the volumes. */
export function claimsNamedBy({ pod }: Subject): { name: string; index: number }[] {
  return (pod.volumes ?? []).flatMap(({ persistentVolumeClaim }, index) =>
    persistentVolumeClaim ? [{ name: persistentVolumeClaim.claimName, index }] : [],
  );
}
