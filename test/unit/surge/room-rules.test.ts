import { describe, expect, test } from 'vitest';
import { demandOf } from '../../../src/surge/demand.js';
import * as make from '../../support/surge.js';
import { namespace, node, offline, ownPod, resultOn, verdictsOn } from './support/verdicts.js';

const { asking, daemonSet, deployment, neighbour, quota, rolling, spreading } = make;
const ENFORCED = { rules: { 'spread-surge': 'enforce', 'capacity-surge': 'enforce', 'quota-surge': 'enforce' } };
const sized = (name: string, allocatable: object) => ({ ...node(name), status: { allocatable } });
const cpu = (amount: string) => asking({ requests: { cpu: amount } });
const running = (name: string, pod: object) => ({
  ...neighbour(name, pod, ownPod),
  status: { conditions: [{ type: 'Ready', status: 'True' }] },
});

function table(rows) {
  test.each(rows)('%s', (_, workload, options, result) =>
    expect(resultOn(workload, { policy: ENFORCED, ...options })).toBe(result),
  );
}

describe('capacity-surge', () => {
  const nodes = [sized('a1', { cpu: '2', pods: '3', 'example.com/gpu': '1' }), sized('b1', { cpu: '1', pods: '3' })];
  const gpu = asking({ limits: { 'example.com/gpu': 1 } });
  table([
    ['the only GPU', deployment(1, gpu), { nodes }, 'refused'],
    ['the same by default', deployment(1, gpu), { nodes, policy: {} }, 'warned'],
    [
      'the same in a namespace labelled enforce',
      deployment(1, gpu),
      { nodes, policy: {}, around: [namespace({ 'zonewarden.io/surge': 'enforce' })] },
      'warned',
    ],
    ['the same, deleted first', deployment(1, gpu, rolling(0, 1)), { nodes }, 'clean'],
    ['room for three of three', deployment(3, cpu('1')), { nodes }, 'refused'],
    ['room for three of two', deployment(2, cpu('1000m')), { nodes }, 'clean'],
    ["a neighbour's CPU", deployment(2, cpu('1')), { nodes, around: [neighbour('b1', cpu('1m'))] }, 'refused'],
    [
      'a neighbour that may be preempted',
      deployment(2, { ...cpu('1'), priorityClassName: 'high' }),
      { nodes, around: [neighbour('b1', cpu('1m'))] },
      'warned',
    ],
    ['its own pod', deployment(2, cpu('1')), { nodes, around: [running('b1', cpu('1'))] }, 'clean'],
    [
      'its own larger pod',
      deployment(1, cpu('1')),
      { nodes: [nodes[0]], around: [running('a1', cpu('2'))] },
      'refused',
    ],
    ['pod slots', deployment(6, {}, rolling(1, 0)), { nodes }, 'refused'],
    ['a DaemonSet with one small node', daemonSet(cpu('1')), { nodes }, 'refused'],
    ['a DaemonSet that fits twice', daemonSet(cpu('500m')), { nodes }, 'clean'],
    ['no nodes known', deployment(1, gpu), offline, 'clean'],
  ]);

  test('a pod asks for the most that it runs at once', () => {
    const [container] = cpu('100m').containers;
    const initContainers = [{ ...container, restartPolicy: 'Always' }, cpu('1').containers[0]];
    expect(demandOf({ containers: [container, container], initContainers }).cpu).toBe(1100);
    expect(demandOf({ containers: [container, container], initContainers: initContainers.slice(0, 1) }).cpu).toBe(300);
  });
});

describe('spread-surge', () => {
  const nodes = [node('a1'), node('b1'), node('c1', { taints: [{ key: 'control-plane', effect: 'NoSchedule' }] })];
  table([
    ['a tainted domain', deployment(2, spreading()), { nodes }, 'refused'],
    ['room to spare', deployment(1, spreading()), { nodes }, 'clean'],
    ['no tainted domain', deployment(3, spreading()), {}, 'clean'],
    ['a wider skew', deployment(3, spreading(make.HOST, { maxSkew: 2 })), { nodes }, 'clean'],
    ['taints honoured', deployment(2, spreading(make.HOST, { nodeTaintsPolicy: 'Honor' })), { nodes }, 'clean'],
    [
      'one revision at a time',
      deployment(2, spreading(make.HOST, { matchLabelKeys: ['pod-template-hash'] })),
      { nodes },
      'clean',
    ],
    [
      'ScheduleAnyway',
      deployment(2, spreading(make.HOST, { whenUnsatisfiable: 'ScheduleAnyway' })),
      { nodes },
      'clean',
    ],
    ['too few domains', deployment(2, spreading(make.ZONE, { minDomains: 3 })), {}, 'refused'],
    [
      'a selected pod in the tainted domain',
      deployment(2, spreading()),
      { nodes, around: [neighbour('c1', {}, { labels: { app: 'web' } })] },
      'clean',
    ],
    [
      'a full domain',
      deployment(1, { ...spreading(), ...cpu('1') }),
      { nodes: [sized('a1', { cpu: '9' }), sized('b1', { cpu: '0.5' })] },
      'refused',
    ],
  ]);
});

describe('quota-surge', () => {
  const used = (hard: object, amounts: object, ...more) => ({
    around: [{ ...quota(hard), status: { used: amounts } }, ...more],
  });
  table([
    ['one pod', deployment(1), { around: [quota({ pods: 1 })] }, 'refused'],
    ['two pods', deployment(1), { around: [quota({ 'count/pods': '2' })] }, 'clean'],
    ['too few to start', deployment(2), { around: [quota({ pods: 1 })] }, 'warned'],
    [
      'limits',
      deployment(2, asking({ limits: { memory: '1Gi' } })),
      { around: [quota({ 'limits.memory': '2.5Gi' })] },
      'refused',
    ],
    ["others' use", deployment(1, cpu('1')), used({ 'requests.cpu': '2' }, { 'requests.cpu': '1' }), 'refused'],
    ['its own use', deployment(1, cpu('1')), used({ cpu: '2' }, { cpu: '1' }, running('a1', cpu('1'))), 'clean'],
    ['another scope', deployment(1, cpu('1')), { around: [quota({ pods: 1 }, { scopes: ['BestEffort'] })] }, 'clean'],
    ['its scope', deployment(1), { around: [quota({ pods: 1 }, { scopes: ['BestEffort'] })] }, 'refused'],
    ['a DaemonSet', daemonSet(), { around: [quota({ pods: 3 })] }, 'refused'],
  ]);
});

describe('Argo Rollouts', () => {
  const rollout = (replicas: number, strategy: object) => make.argoRollout(replicas, make.port(), strategy);
  table([
    ['a canary with no spare node', rollout(3, { canary: {} }), {}, 'refused'],
    ['a canary with one', rollout(2, { canary: {} }), {}, 'warned'],
    ['a canary that deletes first', rollout(3, { canary: { maxSurge: 0, maxUnavailable: 1 } }), {}, 'clean'],
    ['blue/green with one spare for two', rollout(2, { blueGreen: {} }), {}, 'refused'],
    ['traffic routing', rollout(2, { canary: { trafficRouting: {} } }), {}, 'refused'],
    ['blue/green with room', rollout(1, { blueGreen: {} }), {}, 'warned'],
  ]);
});

test.each([
  ['a port', deployment(3, make.port()), { maxSurge: 0, maxUnavailable: 1 }],
  ['a volume that replicas share', deployment(2, make.mounts()), { maxSurge: 0, maxUnavailable: '100%' }],
  ['a spare node', deployment(2, make.port()), 'warned'],
  ['blue/green', make.argoRollout(3, make.port(), { blueGreen: {} }), 'refused'],
  [
    "a control plane's last copy",
    deployment(1, { ...make.port(), nodeName: 'a1' }, undefined, {
      name: 'kube-controller-manager',
      namespace: 'kube-system',
    }),
    'refused',
  ],
])('repair mode, for %s', (_, workload, outcome) => {
  const [{ repair, result }] = verdictsOn(workload, {
    policy: { mode: 'repair' },
    around: [make.claim('ReadWriteOnce')],
  });
  expect(repair ?? result).toEqual(outcome);
});
