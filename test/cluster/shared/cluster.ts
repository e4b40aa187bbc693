import { useCluster } from '../../support/cluster.js';

export const cluster = useCluster({ nodesPerZone: 1 });
