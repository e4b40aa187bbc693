import { shareCluster } from './shared/cluster.js';

// The first drains every node, so it is quicker with few pods.
shareCluster({ nodesPerZone: 1, values: { budgets: { passTaints: ['example.com/spot'] } } }, [
  'policies',
  'autoscaler',
]);
