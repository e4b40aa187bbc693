import type {
  V1CSIDriver,
  V1NodeSelector,
  V1PersistentVolume,
  V1PersistentVolumeClaim,
  V1StorageClass,
} from '@kubernetes/client-node';
import { identityOf, type Identity, type Wire } from '../kube/identity.js';
import type { Subject } from './subject.js';

export interface Claim extends Identity {
  accessModes: readonly string[];
  volumeName: string | undefined;
  /** Undefined asks for the default class, and empty for none. */
  className: string | undefined;
  createdAt: number;
}

export interface Volume extends Identity {
  accessModes: readonly string[];
  nodeAffinity: V1NodeSelector | undefined;
  /** Of a kind that is mounted without being attached, so that nothing holds it to one node. */
  isNeverAttached: boolean;
  driver: string | undefined;
  className: string;
  isUnclaimed: boolean;
  /** The claim that it names, as `namespace/name`, unless that has let it go. */
  reservedFor: string | undefined;
}

export interface StorageClass extends Identity {
  provisioner: string;
  isDefault: boolean;
}

export interface Driver extends Identity {
  attaches: boolean;
}

const NEVER_ATTACHED = ['nfs', 'hostPath', 'local', 'cephfs', 'glusterfs', 'azureFile'] as const;

export function trimStorageClass(raw: Partial<Wire<V1StorageClass>>): StorageClass {
  const isDefault = raw.metadata?.annotations?.['storageclass.kubernetes.io/is-default-class'] === 'true';
  return { ...identityOf(raw), provisioner: raw.provisioner ?? '', isDefault };
}

export function trimDriver(raw: Partial<Wire<V1CSIDriver>>): Driver {
  return { ...identityOf(raw), attaches: raw.spec?.attachRequired ?? true };
}

export function trimClaim(raw: Wire<V1PersistentVolumeClaim>): Claim {
  return {
    ...identityOf(raw),
    accessModes: raw.spec?.accessModes ?? [],
    volumeName: raw.spec?.volumeName,
    className: raw.spec?.storageClassName,
    createdAt: Date.parse(raw.metadata?.creationTimestamp ?? '') || 0,
  };
}

export function trimVolume(raw: Wire<V1PersistentVolume>): Volume {
  const { accessModes = [], nodeAffinity, csi, claimRef, storageClassName = '' } = raw.spec ?? {};
  const isReserved = claimRef && raw.status?.phase !== 'Released' && raw.status?.phase !== 'Failed';
  const reservedFor = isReserved ? `${claimRef.namespace}/${claimRef.name}` : undefined;
  return {
    ...identityOf(raw),
    accessModes,
    nodeAffinity: nodeAffinity?.required,
    isNeverAttached: NEVER_ATTACHED.some((source) => raw.spec?.[source]),
    driver: csi?.driver,
    className: storageClassName,
    isUnclaimed: !claimRef,
    reservedFor,
  };
}

/** The claims that all of a workload's pods share, each with its place among the volumes. */
export function claimsNamedBy({ pod }: Subject): { name: string; index: number }[] {
  return (pod.volumes ?? []).flatMap(({ persistentVolumeClaim }, index) =>
    persistentVolumeClaim ? [{ name: persistentVolumeClaim.claimName, index }] : [],
  );
}
