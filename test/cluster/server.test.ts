import { shareCluster } from './shared/cluster.js';

// The first counts every decision, and leaves one replica.
shareCluster({}, ['server', 'defaults']);
