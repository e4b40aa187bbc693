// The systems that `adopt` recognises by their pods' labels. docs/recipes.md explains each.
import type { BudgetSpec } from '../budget/index.js';
import type { Labels } from '../kube/selector.js';

export type Check = NonNullable<BudgetSpec['checks']>[number];

export interface Recipe {
  system: string;
  name: string;
  matchLabels: Labels;
  check: Check;
  /** Groups within it that each need a majority. The check goes with the one that says so. */
  roles?: { name: string; matchLabels: Labels; hasCheck?: boolean }[];
  /** What must hold, and cannot be seen from here. */
  needs: string;
  /** How to stop its built-in budget from coming back. Absent where that must stay. */
  removal?: string;
  zonesAreStatefulSets?: boolean;
}

const [NAME, INSTANCE, COMPONENT] = ['name', 'instance', 'component'].map((key) => `app.kubernetes.io/${key}`) as [
  string,
  string,
  string,
];
const ELASTIC = 'elasticsearch.k8s.elastic.co';

function strimzi(labels: Labels): Recipe | undefined {
  const cluster = labels['strimzi.io/cluster'];
  if (!cluster || labels['strimzi.io/name'] !== `${cluster}-kafka`) return undefined;
  return {
    system: 'Strimzi',
    name: `${cluster}-kafka`,
    matchLabels: { 'strimzi.io/cluster': cluster, 'strimzi.io/name': `${cluster}-kafka` },
    check: {
      name: 'in-sync',
      httpGet: { port: 9404, path: '/metrics' },
      expect: { metric: 'kafka_server_replicamanager_underreplicatedpartitions', max: 0 },
    },
    roles: [
      { name: 'brokers', matchLabels: { 'strimzi.io/broker-role': 'true' }, hasCheck: true },
      { name: 'controllers', matchLabels: { 'strimzi.io/controller-role': 'true' } },
    ],
    needs: 'rack awareness by zone, with topics rebalanced, and the JMX exporter for the check',
    removal: 'set STRIMZI_POD_DISRUPTION_BUDGET_GENERATION=false on the operator',
  };
}

function eck(labels: Labels): Recipe | undefined {
  const name = labels[`${ELASTIC}/cluster-name`];
  if (!name) return undefined;
  return {
    system: 'ECK',
    name,
    matchLabels: { [`${ELASTIC}/cluster-name`]: name },
    check: {
      name: 'green',
      object: { apiVersion: `${ELASTIC}/v1`, kind: 'Elasticsearch', name },
      expect: { field: 'status.health', in: ['green'] },
      holdSeconds: 30,
    },
    roles: [
      { name: 'masters', matchLabels: { [`${ELASTIC}/node-master`]: 'true' } },
      { name: 'data', matchLabels: { [`${ELASTIC}/node-data`]: 'true' } },
    ],
    needs: "shard allocation awareness by zone, and the kind Elasticsearch in the chart's checks.objects",
    removal: 'set spec.podDisruptionBudget: {} on the Elasticsearch',
  };
}

function mimir(labels: Labels): Recipe | undefined {
  const instance = labels[INSTANCE];
  if (!instance || labels[COMPONENT] !== 'ingester' || !labels[NAME]?.includes('mimir')) return undefined;
  return {
    system: 'Mimir',
    name: `${instance}-ingester`,
    matchLabels: { [INSTANCE]: instance, [COMPONENT]: 'ingester' },
    check: {
      name: 'ring',
      httpGet: { port: 'http-metrics', path: '/metrics' },
      expect: { metric: 'cortex_ring_members', labels: { name: 'ingester', state: 'Unhealthy' }, max: 0 },
    },
    needs: 'zone-aware replication, with each of its zones in a different real one',
    removal: 'set the chart value ingester.podDisruptionBudget: null',
    zonesAreStatefulSets: true,
  };
}

function cockroach(labels: Labels): Recipe | undefined {
  const instance = labels[INSTANCE];
  if (!instance || labels[COMPONENT] !== 'cockroachdb') return undefined;
  return {
    system: 'CockroachDB',
    name: `${instance}-cockroachdb`,
    matchLabels: { [INSTANCE]: instance, [COMPONENT]: 'cockroachdb' },
    check: {
      name: 'replicated',
      httpGet: { port: 'http', path: '/_status/vars', scheme: 'HTTPS' },
      expect: { metric: 'ranges_underreplicated', max: 0 },
      holdSeconds: 22,
    },
    needs: "a --locality that names each node's zone. For an insecure cluster, leave out the check's scheme",
    removal: 'take it out of the release that made it',
  };
}

function cloudNativePg(labels: Labels): Recipe | undefined {
  const name = labels['cnpg.io/cluster'];
  if (!name || labels['cnpg.io/podRole'] !== 'instance') return undefined;
  return {
    system: 'CloudNativePG',
    name,
    matchLabels: { 'cnpg.io/cluster': name, 'cnpg.io/podRole': 'instance' },
    check: {
      name: 'lag',
      httpGet: { port: 'metrics', path: '/metrics' },
      expect: { metric: 'cnpg_pg_replication_lag', max: 1 },
    },
    needs: "its operator's own PodDisruptionBudgets, which force a switchover before a drain",
  };
}

export function recipeFor(labels: Labels): Recipe | undefined {
  return strimzi(labels) ?? eck(labels) ?? mimir(labels) ?? cockroach(labels) ?? cloudNativePg(labels);
}
