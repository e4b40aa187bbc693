import { shareCluster } from './shared/cluster.js';

// The first reads every namespace, and the last uninstalls.
shareCluster({ nodesPerZone: 1, replicas: 1 }, ['commands', 'day-two']);
