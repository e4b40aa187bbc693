import { shareCluster } from './shared/cluster.js';

shareCluster({ nodesPerZone: 0 }, ['stores', 'applications']);
