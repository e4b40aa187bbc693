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

const GPU = 'example.com/gpu';
const PREFERS_ANOTHER_NODE = {
  affinity: {
    podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: term() }] },
  },
};
const stored = (storageClassName: string) => () => ({
  pod: { ...make.mounts(), ...PREFERS_ANOTHER_NODE },
  around: [make.claim('ReadWriteOnce', { storageClassName })],
  replicas: 1,
  awaitsVolume: storageClassName === 'block',
});

/** Each runs on nodes of its own. `room` is its replicas, or one more. */
const PRIVATE_TRAITS = {
  CPU: ({ room, nodes }) => ({
    pod: make.asking({ requests: { cpu: '600m' } }),
    allocatable: (index) => ({ cpu: `${700 * shareOf(room, nodes, index) + 1}m` }),
  }),
  'memory beside a neighbour': ({ room, nodes, namespace }) => ({
    pod: make.asking({ limits: { memory: '1Gi' } }),
    around: [make.neighbour(`${namespace}-0`, make.asking({ requests: { memory: '2Gi' } }))],
    allocatable: (index) => ({ memory: `${shareOf(room, nodes, index) + (index === 0 ? 2 : 0)}Gi` }),
  }),
  device: ({ room, nodes }) => ({
    pod: make.asking({ limits: { [GPU]: 1 } }),
    allocatable: (index) => ({ [GPU]: `${shareOf(room, nodes, index)}` }),
  }),
  'pod slots': ({ room, nodes }) => ({ allocatable: (index) => ({ pods: `${shareOf(room, nodes, index)}` }) }),
  'quota of pods': ({ room }) => ({ around: [make.quota({ pods: room })] }),
  'quota of CPU': ({ room }) => ({
    pod: make.asking({ limits: { cpu: 1 } }),
    around: [make.quota({ pods: 99, 'requests.cpu': room })],
  }),
  'spread beside a tainted node': ({ room, replicas }) => ({
    pod: make.spreading(),
    nodes: room + 1,
    isLastTainted: true,
    replicas,
  }),
  'spread that honours taints': ({ replicas }) => ({
    pod: make.spreading(HOST, { nodeTaintsPolicy: 'Honor' }),
    nodes: replicas + 1,
    isLastTainted: true,
  }),
  'spread with too few domains': ({ room }) => ({ pod: make.spreading(HOST, { minDomains: 9 }), nodes: room }),
  'attached volume': stored('block'),
  'shared volume': stored('share'),
  'local volume': stored('local'),
};

function shareOf(total: number, nodes: number, index: number) {
  return Math.floor((total + index) / nodes);
}

export function generatePrivateCases(seed: number, count: number) {
  const traits = Object.entries(PRIVATE_TRAITS);
  const strategy = fc.constantFrom(...DEPLOYMENT_STRATEGIES);
  const choice = fc.record({
    replicas: fc.integer({ min: 1, max: 3 }),
    spare: fc.constantFrom(0, 0, 1),
    nodes: fc.integer({ min: 1, max: 2 }),
    strategy,
  });
  return fc.sample(choice, { seed, numRuns: count, unbiased: true }).map((chosen, index) => {
    const namespace = `own-${index}`;
    const [trait, build] = traits[index % traits.length];
    const made = { around: [], ...chosen, ...build({ ...chosen, room: chosen.replicas + chosen.spare, namespace }) };
    const nodes = Array.from({ length: made.nodes }, (_, at) => ({
      name: `${namespace}-${at}`,
      taints: ['private', ...(made.isLastTainted && at === made.nodes - 1 ? ['control-plane'] : [])].map((key) => ({
        key,
        effect: 'NoSchedule',
      })),
      allocatable: made.allocatable?.(at),
    }));
    const pod = {
      ...made.pod,
      nodeSelector: { owner: namespace },
      tolerations: [{ key: 'private', operator: 'Exists' }],
    };
    return { ...made, namespace, trait, nodes, workload: make.deployment(made.replicas, pod, made.strategy) };
  });
}
