import { shareCluster } from './shared/cluster.js';

// The first drains nodes, and the last changes the chart's values.
shareCluster({}, ['copies', 'budget-ledger']);
