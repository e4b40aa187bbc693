import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { describeVerdict } from '../../../src/surge/judge.js';
import { EXAMPLES } from '../../support/surge-docs.js';
import * as make from '../../support/surge.js';
import { namespace, node, offline, onA1, ownPod, resultOn, verdictsOn } from './support/verdicts.js';

const {
  antiAffinity,
  claim,
  daemonSet,
  deployment,
  having,
  HOST,
  mounts,
  neighbour,
  port,
  rolling,
  term,
  volume,
  ZONE,
} = make;

test.each(EXAMPLES)("the docs' example of $rule gives its message, and the fixed one none", (example) => {
  const { workload, others: around, message, fixedSpec } = example;
  expect(verdictsOn(workload, { around }).map((verdict) => describeVerdict(verdict))).toEqual([message]);
  expect(verdictsOn({ ...workload, spec: { ...workload.spec, ...fixedSpec } }, { around })).toEqual([]);
});

describe('host-port-surge', () => {
  const tainted = (effect: string, key = 'gpu') => ({ nodes: [node('a1'), node('a2', { taints: [{ key, effect }] })] });
  const cordoned = { nodes: [node('a1', { unschedulable: true })] };
  const held = (pod = {}, metadata = {}) => ({ around: [neighbour('a1', { ...port(), ...pod }, metadata)] });
  test.each([
    ['a surging DaemonSet', daemonSet(port()), {}, 'refused'],
    ['a DaemonSet with the defaults', daemonSet(port(), {}), {}, 'clean'],
    ['OnDelete', daemonSet(port(), { type: 'OnDelete', ...rolling(1, 0) }), {}, 'clean'],
    ['a DaemonSet on a cordoned node', daemonSet(port()), cordoned, 'refused'],
    ['a DaemonSet with no eligible node', daemonSet(port()), { nodes: [] }, 'warned'],
    ['a DaemonSet with no nodes known', daemonSet(port()), offline, 'refused'],
    ['a sidecar', daemonSet(make.initPort(443, 'Always')), {}, 'refused'],
    ['a plain init container', daemonSet(make.initPort(443)), {}, 'clean'],
    ['hostNetwork with no port', daemonSet({ hostNetwork: true }), {}, 'warned'],
    ['no spare node', deployment(3, port()), {}, 'refused'],
    ['a spare node', deployment(2, port()), {}, 'warned'],
    ['no replicas', deployment(0, port()), {}, 'clean'],
    ['33% of 3', deployment(3, port(), rolling(1, '33%')), {}, 'refused'],
    ['34% of 3', deployment(3, port(), rolling(1, '34%')), {}, 'clean'],
    ['two zeros', deployment(3, port(), rolling(0, '10%')), {}, 'clean'],
    ['more replicas than nodes', deployment(4, port()), {}, 'warned'],
    ['a cordoned cluster', deployment(1, port()), cordoned, 'warned'],
    ['a tainted spare', deployment(1, port()), tainted('NoExecute'), 'refused'],
    ['a taint that only prefers', deployment(1, port()), tainted('PreferNoSchedule'), 'warned'],
    [
      'a toleration of everything',
      deployment(1, { ...port(), tolerations: [{ operator: 'Exists' }] }),
      tainted('NoSchedule'),
      'warned',
    ],
    ['nodeName, which ignores a cordon', deployment(1, { ...port(), nodeName: 'a1' }), cordoned, 'refused'],
    ['an empty affinity term', deployment(3, { ...port(), ...make.nodeAffinity({}) }), {}, 'warned'],
    ["a spare with another's port", deployment(2, port()), held(), 'refused'],
    ['a port held by its own pod', deployment(2, port()), held({}, ownPod), 'warned'],
    [
      'a port held by a leaving pod',
      deployment(2, port()),
      held({}, { deletionTimestamp: '2030-01-01T00:00:00Z' }),
      'warned',
    ],
    ['a holder that may be preempted', deployment(2, { ...port(), priorityClassName: 'high' }), held(), 'warned'],
    [
      'a holder of the same priority',
      deployment(2, { ...port(), priorityClassName: 'high' }),
      held({ priorityClassName: 'high' }),
      'refused',
    ],
    [
      'a holder that nothing outranks',
      deployment(2, { ...port(), priorityClassName: 'high' }),
      held({ priorityClassName: 'system-node-critical' }),
      'refused',
    ],
    ['no nodes known', deployment(3, port()), offline, 'unjudged'],
    ['no nodes known, but pinned', deployment(1, { ...port(), ...onA1 }), offline, 'refused'],
  ])('%s', (_, workload, options, result) => expect(resultOn(workload, options)).toBe(result));
});

describe('rwo-volume-surge', () => {
  const [once, oncePod] = [{ around: [claim('ReadWriteOnce')] }, { around: [claim('ReadWriteOncePod')] }];
  const bound = (mode: string, spec = {}) => ({
    around: [claim('ReadWriteOnce', { volumeName: 'v' }), volume('v', mode, spec)],
  });
  const inZone = (zone: string) => ({ nodeAffinity: { required: { nodeSelectorTerms: [having(ZONE, 'In', zone)] } } });
  const runningOn = (name: string) => ({ around: [...once.around, neighbour(name, {}, ownPod)] });
  const metadata = { name: 'usual', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } };
  const unbound = (provisioner: string, ...more) => ({
    around: [...once.around, make.storageClass('', provisioner, { metadata }), ...more],
  });
  const wiki = deployment(1, mounts());
  test.each([
    ['ReadWriteOnce', wiki, once, 'refused'],
    ['ReadWriteOnce with no nodes known', wiki, { ...once, ...offline }, 'refused'],
    ['ReadWriteMany', wiki, { around: [claim('ReadWriteMany')] }, 'clean'],
    ['a volume with wider modes', wiki, bound('ReadWriteMany'), 'clean'],
    ['NFS', wiki, bound('ReadWriteOnce', { nfs: { server: 'nas', path: '/' } }), 'warned'],
    ['hostPath', wiki, bound('ReadWriteOnce', { hostPath: { path: '/data' } }), 'warned'],
    [
      'a driver that attaches nothing',
      wiki,
      { around: [...bound('ReadWriteOnce').around, make.driver('block.example.com', false)] },
      'warned',
    ],
    [
      'a class whose driver attaches',
      wiki,
      unbound('disk.example.com', make.driver('disk.example.com', true)),
      'refused',
    ],
    [
      'a class whose driver does not',
      wiki,
      unbound('disk.example.com', make.driver('disk.example.com', false)),
      'warned',
    ],
    ['a class of well-known block storage', wiki, unbound('ebs.csi.aws.com'), 'refused'],
    ['the default class, local-path', wiki, unbound('rancher.io/local-path'), 'warned'],
    [
      'a spare hostPath volume',
      wiki,
      { around: [...once.around, volume('v', 'ReadWriteOnce', { hostPath: { path: '/' } })] },
      'warned',
    ],
    ['a volume in a zone of two nodes', wiki, bound('ReadWriteOnce', inZone('a')), 'refused'],
    ['a volume in a zone of one node', wiki, bound('ReadWriteOnce', inZone('b')), 'warned'],
    ['a pinned pod', deployment(1, { ...mounts(), ...onA1 }), { ...once, ...offline }, 'warned'],
    ['a pod pinned where it runs', deployment(1, { ...mounts(), ...onA1 }), runningOn('a1'), 'warned'],
    ['a pod pinned away from where it runs', deployment(1, { ...mounts(), ...onA1 }), runningOn('b1'), 'refused'],
    ['pods that keep together', deployment(2, { ...mounts(), ...make.podAffinity(term()) }), once, 'warned'],
    ['ReadWriteOncePod on one node', deployment(1, { ...mounts(), ...onA1 }), oncePod, 'refused'],
    ['Recreate', deployment(1, mounts(), { type: 'Recreate' }), oncePod, 'clean'],
    ['only some replicas leaving first', deployment(2, mounts(), rolling(0, 1)), once, 'warned'],
    ['all replicas leaving first', deployment(2, mounts(), rolling(0, '100%')), once, 'clean'],
    ['a DaemonSet with ReadWriteOnce', daemonSet(mounts()), once, 'clean'],
    ['a DaemonSet with ReadWriteOncePod', daemonSet(mounts()), oncePod, 'refused'],
    ['a claim in another namespace', deployment(1, mounts(), undefined, { namespace: 'other' }), once, 'warned'],
    ['a claim that is not in the input', wiki, offline, 'unjudged'],
    ['an ephemeral volume', deployment(1, { volumes: [{ name: 'data', ephemeral: {} }] }), once, 'clean'],
  ])('%s', (_, workload, options, result) => expect(resultOn(workload, options)).toBe(result));
});

describe('anti-affinity-surge', () => {
  const spread = (more = {}) => deployment(3, antiAffinity(term(HOST, more)));
  const team = { namespaceSelector: { matchLabels: { team: 'web' } } };
  test.each([
    ['as many replicas as zones', deployment(2, antiAffinity(term(ZONE))), {}, 'refused'],
    ['a spare host', deployment(2, antiAffinity(term())), {}, 'warned'],
    ['a label that no node has', deployment(3, antiAffinity(term('rack'))), {}, 'warned'],
    ['a surging DaemonSet', daemonSet(antiAffinity(term())), {}, 'refused'],
    [
      "a DaemonSet's revision key",
      daemonSet(antiAffinity(term(HOST, { matchLabelKeys: ['controller-revision-hash'] }))),
      {},
      'clean',
    ],
    ['matching the hash', spread({ matchLabelKeys: ['pod-template-hash'] }), {}, 'clean'],
    ['matching another key', spread({ matchLabelKeys: ['app', 'absent'] }), {}, 'refused'],
    ['mismatching the hash', spread({ mismatchLabelKeys: ['pod-template-hash'] }), {}, 'refused'],
    ['no selector', spread({ labelSelector: undefined }), {}, 'clean'],
    ['every namespace', spread({ namespaces: ['other'], namespaceSelector: {} }), {}, 'refused'],
    ['namespaces with its label', spread(team), { around: [namespace({ team: 'web' })] }, 'refused'],
    ['namespaces with another label', spread(team), {}, 'clean'],
    ['nodeName, which skips the scheduler', deployment(1, { ...antiAffinity(term()), nodeName: 'a1' }), {}, 'clean'],
    ['a term that only the old pods have', deployment(3), { previous: spread() }, 'warned'],
  ])('%s', (_, workload, options, result) => expect(resultOn(workload, options)).toBe(result));
});

describe('control-plane-last-copy', () => {
  const system = { namespace: 'kube-system' };
  const running = (...command: string[]) => ({ containers: [{ name: 'main', image: 'example.com/k8s:1', command }] });
  const manager = running('/usr/local/bin/kube-controller-manager', '--v=2');
  const lone = (pod: object, metadata = system) => deployment(1, pod, rolling(0, 1), metadata);
  const mirror = {
    ...system,
    name: 'kube-controller-manager-a1',
    ownerReferences: [{ kind: 'Node', uid: 'n', controller: true }],
  };
  const staticPod = { ...neighbour('a1', {}, mirror), status: { conditions: [{ type: 'Ready', status: 'True' }] } };
  test.each([
    ['a lone controller manager', lone(manager), {}, 'refused'],
    ['hyperkube', lone(running('./hyperkube', 'scheduler')), {}, 'refused'],
    ['a shell script', lone(running('/bin/sh', '-c', 'set -e\nexec kube-scheduler \\\n --v=2')), {}, 'refused'],
    ['a program that only names it', lone(running('exporter', '--target', 'kube-scheduler')), {}, 'clean'],
    ['the default strategy', deployment(1, manager, undefined, system), {}, 'clean'],
    ['one of two', deployment(2, manager, rolling(0, 1), system), {}, 'clean'],
    ['Recreate of two', deployment(2, manager, { type: 'Recreate' }, system), {}, 'refused'],
    ['a DaemonSet on one node', daemonSet({ ...manager, ...onA1 }, {}, system), {}, 'refused'],
    ['a DaemonSet on three', daemonSet(manager, {}, system), {}, 'clean'],
    ['a DaemonSet whose share rounds up to all', daemonSet(manager, rolling(0, '67%'), system), {}, 'refused'],
    ['a DaemonSet with no nodes known', daemonSet(manager, {}, system), offline, 'unjudged'],
    ['a lone API server', lone(running('kube-apiserver')), {}, 'warned'],
    ['a hosted control plane', lone(manager, { namespace: 'tenant' }), {}, 'warned'],
    ['a named second scheduler', lone(running('kube-scheduler', '--scheduler-name=batch')), {}, 'clean'],
    ['what may be a second scheduler', lone(running('kube-scheduler', '--config=/etc/batch.yaml')), {}, 'warned'],
    [
      'one that has taken our fix',
      lone({ ...running('kube-scheduler', '--config=/etc/batch.yaml'), ...antiAffinity(term()) }),
      {},
      'clean',
    ],
    ['a static copy', lone(manager), { around: [staticPod] }, 'warned'],
  ])('%s', (_, workload, options, result) => expect(resultOn(workload, options)).toBe(result));

  test("no fix leads into another rule's refusal", () => {
    const pod = { containers: [{ ...port().containers[0], command: ['kube-scheduler'] }], ...onA1 };
    for (const strategy of [rolling(0, 1), rolling(1, 0)]) {
      expect(verdictsOn(deployment(1, pod, strategy, system))[0].fix).toMatch(/^Add a second eligible node/);
    }
  });
});

test.for([
  ['Available', 'warned'],
  ['Released', 'refused'],
])('a local volume that names the claim and is %s: %s', ([phase, result]) => {
  const local = volume('local', 'ReadWriteOnce', {
    claimRef: { namespace: 'default', name: 'data' },
    nodeAffinity: { required: { nodeSelectorTerms: [having(HOST, 'In', 'a1')] } },
  });
  const around = [claim('ReadWriteOnce'), { ...local, status: { phase } }];
  expect(resultOn(deployment(1, mounts()), { around })).toBe(result);
});

describe('policy', () => {
  const full = deployment(3, port());
  const annotated = (reason: string, rule = 'host-port-surge') =>
    deployment(3, port(), undefined, { annotations: { [`zonewarden.io/allow-${rule}`]: reason } });
  const labelled = (mode: string) => ({ around: [namespace({ 'zonewarden.io/surge': mode })] });
  const autoscaling = { policy: { autoscaling: true } };
  test.each([
    ['warn mode', full, { policy: { mode: 'warn' } }, 'warned'],
    ['one rule off', full, { policy: { rules: { 'host-port-surge': 'off' } } }, 'clean'],
    [
      'a label over a rule',
      full,
      { ...labelled('enforce'), policy: { rules: { 'host-port-surge': 'off' } } },
      'refused',
    ],
    ['a misspelt label', full, labelled('Of'), 'refused'],
    ['a waiver', annotated('planned'), {}, 'waived'],
    ['a waiver with no reason', annotated(' '), {}, 'refused'],
    ["another rule's waiver", annotated('planned', 'rwo-volume-surge'), {}, 'refused'],
    ['autoscaling', full, autoscaling, 'warned'],
    ['autoscaling and a DaemonSet', daemonSet(port()), autoscaling, 'refused'],
    ['autoscaling and a pinned pod', deployment(1, { ...port(), ...onA1 }), autoscaling, 'refused'],
    [
      'autoscaling, and an update that no new node can help',
      deployment(3, { ...port(), ...make.nodeAffinity(having(HOST, 'In', 'a1', 'a2', 'b1')) }),
      { ...autoscaling, previous: full },
      'refused',
    ],
    [
      'an update that starts to surge past pods that repel it',
      deployment(3),
      { previous: deployment(3, antiAffinity(term()), rolling(0, 1)) },
      'refused',
    ],
    ['an update that adds the port', full, { previous: deployment(3) }, 'refused'],
    ['an update that starts to surge', full, { previous: deployment(3, port(), rolling(0, 1)) }, 'refused'],
    ['an update with an old problem', full, { previous: deployment(3, port(80)) }, 'warned'],
    ['scaling up from zero', full, { previous: deployment(0, port()) }, 'warned'],
    ['scaling down until 25% is 0', full, { previous: deployment(4, port()) }, 'warned'],
    ['scaling and rolling at once', full, { previous: deployment(2, port(80)) }, 'refused'],
    [
      'an object being deleted',
      deployment(3, port(), undefined, { deletionTimestamp: '2030-01-01T00:00:00Z' }),
      {},
      'clean',
    ],
  ])('%s', (_, workload, options, result) => expect(resultOn(workload, options)).toBe(result));
});

test("a refusal's fix clears every rule, and fits in a warning however long the names", () => {
  const parts = fc.record({
    replicas: fc.integer({ min: 1, max: 6 }),
    nodeCount: fc.integer({ min: 2, max: 6 }),
    name: fc.string({ unit: fc.constantFrom('a', '\n'), minLength: 1, maxLength: 253, size: 'max' }),
    cause: fc.constantFrom('port', 'spread', 'ReadWriteOnce', 'ReadWriteOncePod'),
  });
  let refusals = 0;
  fc.assert(
    fc.property(parts, ({ replicas, nodeCount, name, cause }) => {
      const pod = { port: port(), spread: antiAffinity(term()) }[cause] ?? mounts(name);
      const nodes = Array.from({ length: nodeCount }, (_, index) => node(`a${index}`));
      const options = { nodes, around: [{ ...claim(cause), metadata: { name } }] };
      const [verdict] = verdictsOn(deployment(replicas, pod, rolling(1, 0)), options);
      const warning = describeVerdict({ ...verdict, note: 'unless a node is added' }, 255);
      expect(warning.length).toBeLessThanOrEqual(255);
      if (verdict.result !== 'refused') return;
      refusals++;
      const [, unavailable, fewer] = /Set maxSurge: 0 and maxUnavailable: (1|100%)(?:, with replicas: (\d))?$/.exec(
        warning,
      );
      const fixed = deployment(Number(fewer ?? replicas), pod, rolling(0, Number(unavailable) || unavailable));
      expect(verdictsOn(fixed, options)).toEqual([]);
    }),
    { seed: 1, numRuns: 200 },
  );
  expect(refusals).toBeGreaterThan(100);
});
