import { expect, test } from 'vitest';
import { detailOf, treatmentOf } from '../../../src/drain/pods.js';
import { trimPod } from '../../../src/topology/pod.js';

const owned = (kind) => ({ ownerReferences: [{ kind, controller: true }] });
const emptyDir = { volumes: [{ name: 'tmp', emptyDir: {} }] };
const done = { phase: 'Succeeded' };
const ALL = { force: true, ignoreDaemonsets: true, deleteEmptydirData: true };

test.each([
  ['a managed pod', { metadata: owned('ReplicaSet') }, {}, 'evict'],
  ['a bare pod', {}, {}, ['unmanaged']],
  ['a bare pod, forced', {}, { force: true }, 'evict'],
  ['an owner that is no controller', { metadata: { ownerReferences: [{ kind: 'X' }] } }, {}, ['unmanaged']],
  ['a bare pod with data', { spec: emptyDir }, {}, ['emptyDir', 'unmanaged']],
  ['data, which force does not cover', { spec: emptyDir }, { force: true }, ['emptyDir']],
  ['a finished bare pod with data', { spec: emptyDir, status: done }, {}, 'evict'],
  ['a mirror pod', { metadata: { annotations: { 'kubernetes.io/config.mirror': '' } } }, ALL, 'leave'],
  ["a DaemonSet's pod", { metadata: owned('DaemonSet') }, { force: true }, ['daemonSet']],
  ['an ignored one with data', { metadata: owned('DaemonSet'), spec: emptyDir }, { ignoreDaemonsets: true }, 'leave'],
  ['a finished one', { metadata: owned('DaemonSet'), status: done }, {}, 'evict'],
])('%s', (_, raw, consent, treatment) => {
  expect(treatmentOf(trimPod(raw), detailOf(raw) ?? {}, false, consent)).toEqual(treatment);
});

test('the pod of a deleted DaemonSet needs --force', () => {
  const pod = trimPod({ metadata: owned('DaemonSet') });
  expect(treatmentOf(pod, {}, true, { ignoreDaemonsets: true })).toEqual(['unmanaged']);
  expect(treatmentOf(pod, {}, true, { force: true })).toBe('evict');
});

test.each([
  [{ operator: 'Exists' }, true],
  [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists', effect: 'NoSchedule' }, true],
  [{ operator: 'Exists', effect: 'NoExecute' }, undefined],
  [{ key: 'node.kubernetes.io/not-ready', operator: 'Exists' }, undefined],
])('whether %j tolerates a cordon', (toleration, expected) => {
  expect(detailOf({ spec: { tolerations: [toleration] } })?.toleratesCordon).toBe(expected);
});
