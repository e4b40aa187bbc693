import NodeCache from 'node-cache';
import type { KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/identity.js';
import { DEPLOYMENTS, groupPath, pathOf, REPLICA_SETS, STATEFUL_SETS, type Resource } from '../kube/resources.js';
import type { OwnerRef } from './pod.js';
import { trimWorkload, type RawWorkload } from './workload.js';

export interface OwnerSize {
  wanted: number;
  firstOrdinal: number;
  /** 0 for a scale subresource, which shows none. */
  generation: number;
}

export type OwnerReading = OwnerSize | 'gone' | 'unscalable';

const DISCOVERY_SECONDS = 60;

export function isKind(owner: OwnerRef, resource: Resource): boolean {
  return owner.kind === resource.kind && owner.apiVersion === resource.apiVersion;
}

/** Asks the API how many pods an owner wants. */
export class OwnerReader {
  private readonly discovered = new NodeCache({ stdTTL: DISCOVERY_SECONDS, checkperiod: 0, useClones: false });

  constructor(private readonly client: KubeClient) {}

  async read(namespace: string, owner: OwnerRef): Promise<OwnerReading> {
    const workloadType = [STATEFUL_SETS, DEPLOYMENTS, REPLICA_SETS].find((resource) => isKind(owner, resource));
    if (!workloadType) return this.readScale(namespace, owner);
    const raw = await this.client.find<RawWorkload>(pathOf(workloadType, namespace, owner.name));
    return raw?.metadata?.uid === owner.uid ? trimWorkload(raw) : 'gone';
  }

  private async readScale(namespace: string, owner: OwnerRef): Promise<OwnerReading> {
    const type = await this.scalableType(owner);
    if (typeof type === 'string') return type;
    const path = pathOf(type.resource, type.isNamespaced ? namespace : '', owner.name, 'scale');
    const scale = await this.client.find<KubeObject & { spec?: { replicas?: number } }>(path);
    if (scale?.metadata?.uid !== owner.uid) return 'gone';
    return { wanted: scale.spec?.replicas ?? 0, firstOrdinal: 0, generation: 0 };
  }

  private async scalableType({
    apiVersion,
    kind,
  }: OwnerRef): Promise<{ resource: Resource; isNamespaced: boolean } | 'gone' | 'unscalable'> {
    type Listed = { name: string; kind: string; namespaced: boolean }[];
    const key = `api:${apiVersion}`;
    const isOurs = (entry: Listed[number]): boolean => entry.kind === kind && !entry.name.includes('/');
    let listed = this.discovered.get<Listed>(key);
    if (!listed?.some(isOurs)) {
      listed = (await this.client.find<{ resources: Listed }>(groupPath(apiVersion)))?.resources ?? [];
      this.discovered.set(key, listed);
    }
    const entry = listed.find(isOurs);
    if (!entry) return 'gone';
    if (!listed.some(({ name }) => name === `${entry.name}/scale`)) return 'unscalable';
    return { resource: { apiVersion, kind, plural: entry.name }, isNamespaced: entry.namespaced };
  }
}
