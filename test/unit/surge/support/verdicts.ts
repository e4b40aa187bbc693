import { Inventory } from '../../../../src/surge/check/inventory.js';
import { judge } from '../../../../src/surge/judge.js';
import { HOST, ZONE } from '../../../support/surge.js';

export const node = (name: string, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name, labels: { [HOST]: name, [ZONE]: name[0] } },
  spec,
});
export const NODES = [node('a1'), node('a2'), node('b1')];
export const namespace = (labels: object, name = 'default') => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels },
});

/** `nodes: []` with `isLive: false` is a manifest on its own. */
export function verdictsOn(workload, { around = [], nodes = NODES, isLive = true, previous, policy = {} } = {}) {
  const inventory = new Inventory(isLive);
  inventory.addText(JSON.stringify([workload, previous, ...nodes, ...around]), 'test', 'default');
  const [now, before] = inventory.workloads.map(({ subject }) => subject);
  const settings = { mode: 'enforce', rules: {}, autoscaling: false, ...policy };
  return judge({ subject: now, previous: before, view: inventory.view, policy: settings });
}

export const resultOn = (workload, options = {}) =>
  verdictsOn(workload, options)
    .map(({ result }) => result)
    .join() || 'clean';
export const ownPod = {
  labels: { app: 'web', 'pod-template-hash': 'h' },
  ownerReferences: [{ kind: 'ReplicaSet', name: 'web-h', controller: true }],
};
export const offline = { nodes: [], isLive: false };
export const onA1 = { nodeSelector: { [HOST]: 'a1' } };
