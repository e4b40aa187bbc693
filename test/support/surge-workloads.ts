// Seeded workloads for the oracle test, and the uneven cluster that they run on.
import fc from 'fast-check';
import * as make from './surge.js';

const { HOST, ZONE, having, rolling, term } = make;
const taint = (effect: string, key = 'dedicated') => ({ taints: [{ key, value: 'db', effect }] });

export const NODES: [string, Record<string, string>, object?][] = [
  ['a1', { [ZONE]: 'a', pool: 'edge', size: '2' }],
  ['a2', { [ZONE]: 'a', pool: 'main', size: '4' }, taint('PreferNoSchedule')],
  ['b1', { [ZONE]: 'b', pool: 'edge', size: '8' }],
  ['b2', { [ZONE]: 'b', pool: 'edge', size: '16' }, taint('NoSchedule')],
  ['c1', { [ZONE]: 'c', pool: 'main', size: '32' }, { unschedulable: true }],
  ['c2', { [ZONE]: 'c', pool: 'sick' }, taint('NoSchedule', 'node.kubernetes.io/disk-pressure')],
  ['x1', { pool: 'main', size: 'large' }],
];

const byName = (operator: string, name: string) => ({
  matchFields: [{ key: 'metadata.name', operator, values: [name] }],
});
const PLACES = [
  {},
  { nodeSelector: { pool: 'edge' } },
  { nodeSelector: { pool: 'main' } },
  { nodeSelector: { pool: 'sick' } },
  { nodeSelector: { [HOST]: 'b1' } },
  { nodeSelector: { [ZONE]: 'a' } },
  make.nodeAffinity(having('size', 'Gt', '3')),
  make.nodeAffinity(having('size', 'Lt', '10')),
  make.nodeAffinity(having(ZONE, 'Exists')),
  make.nodeAffinity(having(ZONE, 'NotIn', 'a')),
  make.nodeAffinity(byName('In', 'a1'), having(ZONE, 'In', 'b')),
  make.nodeAffinity(byName('NotIn', 'x1')),
];
const TOLERATIONS = [
  [],
  [],
  [{ key: 'dedicated', value: 'db' }],
  [{ key: 'dedicated', value: 'web' }],
  [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }],
];
const DEPLOYMENT_STRATEGIES = [
  ...Array(4).fill(undefined),
  rolling(1, 0),
  rolling('100%', '0%'),
  rolling(2, '49%'),
  rolling(1, '50%'),
  rolling(0, '10%'),
  rolling(0, 1),
  { type: 'Recreate' },
];
const DAEMON_SET_STRATEGIES = [rolling(1, 0), rolling('1%', 0), rolling('0%', '100%')];
const other = { labelSelector: { matchLabels: { app: 'other' } } };

/** Each gives the pod's spec and the objects around it. `n` is a port that no other case uses. */
const TRAITS: Record<string, (n: number, namespace: string) => [object, ...object[]]> = {
  port: (n) => [make.port(n)],
  'UDP port on one address': (n) => [make.port(n, { protocol: 'UDP', hostIP: '127.0.0.1' })],
  hostNetwork: (n) => [{ ...make.port(n, { hostPort: undefined }), hostNetwork: true }],
  'container port': (n) => [make.port(n, { hostPort: undefined })],
  'init port': (n) => [make.initPort(n)],
  'port held on b1': (n) => [make.port(n), make.neighbour('b1', make.port(n, { hostIP: '127.0.0.1' }))],
  'UDP port held on b1': (n) => [make.port(n), make.neighbour('b1', make.port(n, { protocol: 'UDP' }))],
  'port held on another address': (n) => [
    make.port(n, { hostIP: '127.0.0.1' }),
    make.neighbour('a1', make.port(n, { hostIP: '127.0.0.2' })),
  ],
  'port, repelled from a1': (n) => [make.port(n), make.neighbour('a1', make.antiAffinity(term()))],
  'port, drawn to zone a': (n) => [{ ...make.port(n), ...make.podAffinity(term(ZONE, other)) }, make.neighbour('a1')],
  'port, volume in zone a': (n, namespace) => [
    { ...make.port(n), ...make.mounts() },
    ...bound(namespace, 'ReadWriteMany', {
      nodeAffinity: { required: { nodeSelectorTerms: [having(ZONE, 'In', 'a')] } },
    }),
  ],
  'port and zone anti-affinity': (n) => [{ ...make.port(n), ...make.antiAffinity(term(ZONE)) }],
  'host anti-affinity': () => [make.antiAffinity(term())],
  'zone anti-affinity': () => [make.antiAffinity(term(ZONE))],
  'host and zone anti-affinity': () => [make.antiAffinity(term(), term(ZONE))],
  'anti-affinity also to a neighbour': () => [make.antiAffinity(term(), term(HOST, other)), make.neighbour('a1')],
  'anti-affinity within a revision': () => [make.antiAffinity(term(HOST, { matchLabelKeys: ['pod-template-hash'] }))],
  'anti-affinity elsewhere': () => [make.antiAffinity(term(HOST, { namespaces: ['default'] }))],
  'anti-affinity by namespace label': (_, namespace) => [
    make.antiAffinity(term(HOST, { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } } })),
  ],
  'anti-affinity to other apps': () => [
    make.antiAffinity(term(HOST, { labelSelector: {}, mismatchLabelKeys: ['app'] })),
  ],
  ReadWriteOncePod: (_, namespace) => [make.mounts(), ...bound(namespace, 'ReadWriteOncePod')],
};

function bound(namespace: string, mode: string, spec = {}) {
  return [
    make.volume(namespace, mode, { claimRef: { namespace, name: 'data' }, ...spec }),
    make.claim(mode, { volumeName: namespace, storageClassName: '' }),
  ];
}

const choices = fc.record({
  isDaemonSet: fc.constantFrom(true, false, false, false),
  replicas: fc.constantFrom(0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4),
  place: fc.constantFrom(...PLACES),
  tolerations: fc.constantFrom(...TOLERATIONS),
  strategy: fc.constantFrom(...DEPLOYMENT_STRATEGIES),
  updateStrategy: fc.constantFrom(...DAEMON_SET_STRATEGIES),
});

export function generateCases(seed: number, count: number) {
  const traits = Object.entries(TRAITS);
  return fc.sample(choices, { seed, numRuns: count, unbiased: true }).map((choice, index) => {
    const namespace = `case-${index}`;
    const [trait, build] = traits[index % traits.length];
    const [own, ...around] = build(20_000 + index, namespace);
    const affinity = { ...choice.place.affinity, ...own.affinity };
    const pod = { ...choice.place, ...own, affinity, tolerations: choice.tolerations };
    const replicas = trait === 'ReadWriteOncePod' ? 1 : choice.replicas;
    const workload = choice.isDaemonSet
      ? make.daemonSet(pod, choice.updateStrategy)
      : make.deployment(replicas, pod, choice.strategy);
    return { namespace, trait, workload, around };
  });
}
