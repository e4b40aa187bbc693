import { expect, test } from 'vitest';
import { DEFAULT_KEYS } from '../../../src/checkpoint/marks.js';
import { MUTATING_WEBHOOKS, pathOf, PODS, REPLICA_SETS } from '../../../src/kube/resources.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { cluster } from './cluster.js';

const MARKS = Object.fromEntries(DEFAULT_KEYS.map((key) => [key, 'true']));
const CONTROL_PLANE = { tier: 'control-plane' };

/** The annotations that a new pod ends up with. */
async function admit(labels: object, annotations?: object, namespace = 'kube-system') {
  const spec = { nodeName: 'a1', automountServiceAccountToken: false, containers: [{ name: 'main', image: 'main' }] };
  const pod = { metadata: { name: 'probe', labels, annotations }, spec };
  const path = `${pathOf(PODS, namespace)}?dryRun=All`;
  return (await cluster.client.create<Record<string, never>>(path, pod)).metadata.annotations;
}

test('a control-plane pod is marked, and keeps its other annotations', async () => {
  await expect.poll(() => admit(CONTROL_PLANE)).toEqual(MARKS);
  expect(await admit({ component: 'etcd', ...CONTROL_PLANE }, { 'a/b': 'c' })).toEqual({ 'a/b': 'c', ...MARKS });
  expect(await admit({ 'k8s-app': 'kube-scheduler' })).toEqual(MARKS);
});

test.each(DEFAULT_KEYS)('%s set to false opts a pod out', async (key) => {
  expect(await admit(CONTROL_PLANE, { [key]: 'false' })).toEqual({ [key]: 'false' });
});

test('other pods, mirror pods and look-alikes elsewhere are not even sent', async () => {
  const { name } = await cluster.namespace();
  const calls = () => cluster.metric(/_total\{.*"checkpoint"/);
  const before = await calls();
  const mirror = { 'kubernetes.io/config.mirror': 'x' };
  expect(await admit({ 'k8s-app': 'kube-dns' })).toBeUndefined();
  expect(await admit(CONTROL_PLANE, mirror)).toEqual(mirror);
  expect(await admit(CONTROL_PLANE, undefined, name)).toBeUndefined();
  await admit(CONTROL_PLANE);
  await expect.poll(calls).toBe(before + 1);
});

test('evicting the last pod of a marked workload gets a warning, and another does not', async () => {
  const { sandbox, client } = cluster;
  const labels = { component: 'kube-scheduler' };
  const spec = { replicas: 2, selector: { matchLabels: labels }, template: podTemplate(labels) };
  await client.create(pathOf(REPLICA_SETS, 'kube-system'), { metadata: { name: 'scheduler' }, spec });
  const warnings = async () => {
    const [{ metadata }] = await client.list<Record<string, never>>(pathOf(PODS, 'kube-system'));
    const eviction = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: metadata.name } });
    const path = `${pathOf(PODS, 'kube-system', metadata.name, 'eviction')}?dryRun=All`;
    return (await sandbox.tryKubectl(['create', '--raw', path, '-f-'], eviction)).stderr;
  };
  await sandbox.kubectl(['wait', '-n', 'kube-system', 'rs/scheduler', '--for=jsonpath={.status.readyReplicas}=2']);
  await expect.poll(warnings).toBe('');
  await client.mergePatch(pathOf(REPLICA_SETS, 'kube-system', 'scheduler'), { spec: { replicas: 1 } });
  await expect.poll(warnings).toContain('the last Ready pod');
  await client.delete(pathOf(REPLICA_SETS, 'kube-system', 'scheduler'));
});

test('namespaces, selectors and keys follow the chart, and an empty list leaves no webhook', async () => {
  const { name } = await cluster.namespace();
  const selectors = [{ matchLabels: { role: 'gateway' } }];
  await cluster.installation.upgrade({ checkpoint: { namespaces: [] } });
  expect(await cluster.client.get(pathOf(MUTATING_WEBHOOKS, '', 'zonewarden'))).not.toMatchObject({
    webhooks: expect.arrayContaining([expect.objectContaining({ name: 'selector-0.checkpoint.zonewarden.io' })]),
  });
  await cluster.installation.upgrade({ checkpoint: { namespaces: [name], selectors, annotationKeys: ['x.io/keep'] } });
  await expect.poll(() => admit({ role: 'gateway' }, undefined, name)).toEqual({ 'x.io/keep': 'true' });
  expect(await admit(CONTROL_PLANE)).toBeUndefined();
});

test('pods are admitted while the server is down', async () => {
  await cluster.installation.upgrade({});
  await expect.poll(() => admit(CONTROL_PLANE)).toEqual(MARKS);
  await cluster.installation.killAll();
  expect(await admit(CONTROL_PLANE)).toBeUndefined();
});
