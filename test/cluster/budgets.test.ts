import { shareCluster } from './shared/cluster.js';

// The last changes the chart's values, and kills the server.
shareCluster({ nodesPerZone: 1, values: { budgets: { passTaints: ['example.com/spot:NoSchedule'] } } }, [
  'chart',
  'budget-status',
  'budget-floor',
  'budget-deletes',
  'budget-owners',
  'budget-options',
  'surge-repair',
  'typed-input',
  'fuzz',
  'checkpoint-webhook',
]);
