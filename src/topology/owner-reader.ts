import NodeCache from 'node-cache';
import { hasCode, type KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/identity.js';
import { DEPLOYMENTS, groupPath, pathOf, REPLICA_SETS, STATEFUL_SETS, type Resource } from '../kube/resources.js';
import type { Labels } from '../kube/selector.js';
import type { OwnerRef } from './pod.js';
import { trimWorkload, type RawWorkload } from './workload.js';

export interface OwnerSize {
  wanted: number;
  firstOrdinal: number;
  /** 0 for a scale subresource, which shows none. */
  generation: number;
  /** The name and labels of each wanted pod, where the owner lists them. */
  members?: ReadonlyMap<string, Labels>;
}

/** `unserved`: no version of the owner's API group has its kind. */
export type OwnerReading = OwnerSize | 'gone' | 'unscalable' | 'unserved';

interface OwnerType extends Resource {
  isNamespaced: boolean;
  isScalable: boolean;
}

const DISCOVERY_SECONDS = 60;

function groupOf({ apiVersion }: { apiVersion: string }): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** In any version, since an owner reference keeps the one that it was written with. */
export function isKind(owner: OwnerRef, resource: Pick<Resource, 'apiVersion' | 'kind'>): boolean {
  return owner.kind === resource.kind && groupOf(owner).replace(/^extensions$/, 'apps') === groupOf(resource);
}

/** Asks the API how many pods an owner wants. */
export class OwnerReader {
  private readonly discovered = new NodeCache({ stdTTL: DISCOVERY_SECONDS, checkperiod: 0, useClones: false });

  constructor(private readonly client: KubeClient) {}

  async read(namespace: string, owner: OwnerRef): Promise<OwnerReading> {
    const workloadType = [STATEFUL_SETS, DEPLOYMENTS, REPLICA_SETS].find((resource) => isKind(owner, resource));
    if (workloadType) {
      const raw = await this.client.find<RawWorkload>(pathOf(workloadType, namespace, owner.name));
      return raw?.metadata?.uid === owner.uid ? trimWorkload(raw) : 'gone';
    }
    const key = `type:${owner.apiVersion} ${owner.kind}`;
    const known = this.discovered.get<OwnerType>(key);
    const reading = known && (await this.readAs(known, namespace, owner));
    // A version that has just been withdrawn answers 404 too.
    if (reading && reading !== 'gone') return reading;
    const type = await this.discover(owner);
    if (!type) return 'unserved';
    this.discovered.set(key, type);
    return this.readAs(type, namespace, owner);
  }

  private async readAs(type: OwnerType, namespace: string, owner: OwnerRef): Promise<OwnerReading> {
    const path = pathOf(type, type.isNamespaced ? namespace : '', owner.name);
    if (isKind(owner, { apiVersion: 'core.strimzi.io/v1', kind: 'StrimziPodSet' })) return this.readPodSet(path, owner);
    if (!type.isScalable) return 'unscalable';
    const scale = await this.client.find<KubeObject & { spec?: { replicas?: number } }>(`${path}/scale`);
    if (scale?.metadata?.uid !== owner.uid) return 'gone';
    return { wanted: scale.spec?.replicas ?? 0, firstOrdinal: 0, generation: 0 };
  }

  private async readPodSet(path: string, owner: OwnerRef): Promise<OwnerReading> {
    try {
      const set = await this.client.find<KubeObject & { spec?: { pods?: KubeObject[] } }>(path);
      if (set?.metadata?.uid !== owner.uid) return 'gone';
      const members = new Map(set.spec?.pods?.map(({ metadata }) => [metadata?.name ?? '', metadata?.labels ?? {}]));
      return { wanted: members.size, firstOrdinal: 0, generation: set.metadata.generation ?? 0, members };
    } catch (error) {
      // Whoever drains may have no right to it, and then counts its pods as they stand.
      if (hasCode(error, 403)) return 'unscalable';
      throw error;
    }
  }

  private async discover(owner: OwnerRef): Promise<OwnerType | undefined> {
    const own = await this.typeIn(owner.apiVersion, owner.kind);
    if (own || !groupOf(owner)) return own;
    type Group = { versions: { groupVersion: string }[] };
    const group = await this.client.find<Group>(groupPath(owner.apiVersion).replace(/\/[^/]*$/, ''));
    for (const { groupVersion } of group?.versions ?? []) {
      const type = await this.typeIn(groupVersion, owner.kind);
      if (type) return type;
    }
    return undefined;
  }

  private async typeIn(apiVersion: string, kind: string): Promise<OwnerType | undefined> {
    type Listed = { resources: { name: string; kind: string; namespaced: boolean }[] };
    const listed = (await this.client.find<Listed>(groupPath(apiVersion)))?.resources ?? [];
    const entry = listed.find((candidate) => candidate.kind === kind && !candidate.name.includes('/'));
    if (!entry) return undefined;
    const isScalable = listed.some(({ name }) => name === `${entry.name}/scale`);
    return { apiVersion, kind, plural: entry.name, isNamespaced: entry.namespaced, isScalable };
  }
}
