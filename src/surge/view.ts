import { Collection } from '../kube/collection.js';
import type { Topology } from '../topology/topology.js';
import { NodeUsage } from './demand.js';
import { Neighbours } from './neighbours.js';
import type { Quota } from './quota.js';
import type { Claim, Driver, StorageClass, Volume } from './storage.js';

/** What the rules know of the cluster: from watches in the server, and from lists or manifests in `check`. */
export interface View {
  topology: Topology;
  neighbours: Neighbours;
  claims: Pick<Collection<Claim>, 'get'>;
  volumes: Pick<Collection<Volume>, 'named' | 'all'>;
  classes: Collection<StorageClass>;
  drivers: Collection<Driver>;
  quotas: Collection<Quota>;
  usage: NodeUsage;
  /** False for manifests, where what is absent may still be in the cluster. */
  isComplete: boolean;
}

export type CachedView = View & { claims: Collection<Claim>; volumes: Collection<Volume> };

/** The volume that a claim is bound to, or one that is reserved for it and soon will be. */
export function volumeOf({ volumes }: View, { namespace, name, volumeName }: Claim): Volume | undefined {
  if (volumeName) return volumes.named(volumeName);
  for (const volume of volumes.all()) if (volume.reservedFor === `${namespace}/${name}`) return volume;
  return undefined;
}

export function emptyView(topology: Topology, isComplete: boolean): CachedView {
  const [claims, volumes] = [new Collection<Claim>(), new Collection<Volume>()];
  return {
    topology,
    neighbours: new Neighbours(topology),
    claims,
    volumes,
    classes: new Collection(),
    drivers: new Collection(),
    quotas: new Collection(),
    usage: new NodeUsage(topology),
    isComplete,
  };
}
