import { shareCluster } from './shared/cluster.js';

// The last leaves taints on the nodes.
shareCluster({ replicas: 1 }, ['drain', 'drain-fleet', 'drain-forecast', 'drain-resume', 'drain-lease']);
