import { shareCluster } from './shared/cluster.js';

// The first drains every node, which no other budget may hold up.
shareCluster({}, ['budget-rule', 'rollout']);
