// Fills a real API server with more pods than could be created through it in a benchmark's time. One node and one pod
// are created properly; their stored bytes are then copied straight into etcd, with names of the same length.
import { randomUUID } from 'node:crypto';
import { NAMESPACES, NODES, pathOf, PODS, STATEFUL_SETS, ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { waitFor } from '../../../src/runtime/clock.js';
import { forEachSettled } from '../../../src/runtime/concurrency.js';
import { ZONE_LABEL } from '../../../src/topology/zone.js';
import type { Cluster } from '../../support/cluster.js';

export const PODS_PER_BUDGET = 3000;
const PODS_PER_NODE = 30;
// So that every ordinal has four digits.
const FIRST_ORDINAL = 1000;
const PUTS_PER_TRANSACTION = 100;

const digits = (value: number, width: number) => `${value}`.padStart(width, '0');
export const namespaceOf = (budget: number) => `tenant-${digits(budget, 3)}`;
export const podName = (index: number) => `broker-${FIRST_ORDINAL + index}`;
const nodeName = (index: number) => `ip-node-${digits(index, 5)}.compute.internal`;

function container(name: string) {
  const probe = { httpGet: { path: '/ready', port: 8080 }, periodSeconds: 5 };
  return {
    name,
    image: `example.com/platform/${name}:3.9.1`,
    args: ['--config=/etc/app/config.yaml', '--log.format=json'],
    env: Array.from({ length: 12 }, (_unused, index) => ({
      name: `APP_SETTING_${index}`,
      value: `value-of-setting-${index}`,
    })),
    ports: [{ name: 'http', containerPort: 8080 }],
    resources: { requests: { cpu: '100m', memory: '1Gi' }, limits: { memory: '2Gi' } },
    readinessProbe: probe,
    livenessProbe: probe,
    volumeMounts: [{ name: 'config', mountPath: '/etc/app' }],
  };
}

const LABELS = {
  app: 'broker',
  'app.kubernetes.io/name': 'broker',
  'app.kubernetes.io/managed-by': 'Helm',
  team: 'streaming',
};
const POD_SPEC = {
  containers: [container('broker'), container('exporter')],
  volumes: [{ name: 'config', configMap: { name: 'broker' } }],
};

export class LargeCluster {
  budgets = 0;
  bytesPerPod = 0;
  private nodes = 0;
  private stamps;

  constructor(private readonly cluster: Cluster) {}

  /** Grows to this many budgets, each over one StatefulSet of 3,000 pods in a namespace of its own. */
  async growTo(budgets: number) {
    const { client } = this.cluster;
    const { node, pod } = (this.stamps ??= await this.makeStamps());
    const nodes = (budgets * PODS_PER_BUDGET) / PODS_PER_NODE;
    await this.store(nodes - this.nodes, (offset) => {
      const index = this.nodes + offset;
      return node.copy(`minions/${nodeName(index)}`, {
        [node.name]: nodeName(index),
        'zone-x': `zone-${'abc'[index % 3]}`,
      });
    });
    this.nodes = nodes;

    for (; this.budgets < budgets; this.budgets++) {
      const namespace = namespaceOf(this.budgets);
      await client.create(pathOf(NAMESPACES), {
        metadata: { name: namespace, labels: { 'zonewarden.io/fail-closed': 'true' } },
      });
      const selector = { matchLabels: { app: 'broker' } };
      const template = { metadata: { labels: LABELS }, spec: POD_SPEC };
      const spec = {
        replicas: PODS_PER_BUDGET,
        ordinals: { start: FIRST_ORDINAL },
        serviceName: 'broker',
        podManagementPolicy: 'Parallel',
        selector,
        template,
      };
      const set = await client.create<Record<string, never>>(pathOf(STATEFUL_SETS, namespace), {
        metadata: { name: 'broker' },
        spec,
      });
      await this.store(PODS_PER_BUDGET, (index) =>
        pod.copy(`pods/${namespace}/${podName(index)}`, {
          'stamps-000': namespace,
          '9876': `${FIRST_ORDINAL + index}`,
          [node.name]: nodeName((this.budgets * PODS_PER_BUDGET + index) % nodes),
          [pod.ownerUid]: set.metadata.uid,
        }),
      );
      const { apiVersion, kind } = ZONE_BUDGETS;
      const budget = { selector, maxUnavailable: '10%', autoscalerHints: false };
      await client.create(pathOf(ZONE_BUDGETS, namespace), {
        apiVersion,
        kind,
        metadata: { name: 'broker' },
        spec: budget,
      });
      // Asked of the API server's cache, so that it is never flooded.
      const last = `${pathOf(PODS, namespace, podName(PODS_PER_BUDGET - 1))}?resourceVersion=0`;
      await waitFor('the API server to take the pods in', () => client.find(last), 300_000);
    }
  }

  private async etcd(method: string, request: object) {
    const response = await fetch(`${this.cluster.sandbox.controlPlane.etcdUrl}/v3/kv/${method}`, {
      method: 'POST',
      body: JSON.stringify(request),
    });
    if (!response.ok) throw new Error(`etcd: ${await response.text()}`);
    return response.json();
  }

  private store(count: number, make: (index: number) => object) {
    const starts = Array.from(
      { length: Math.ceil(count / PUTS_PER_TRANSACTION) },
      (_unused, batch) => batch * PUTS_PER_TRANSACTION,
    );
    return forEachSettled(starts, 1, (start) => {
      const length = Math.min(PUTS_PER_TRANSACTION, count - start);
      return this.etcd('txn', {
        success: Array.from({ length }, (_unused, offset) => ({ requestPut: make(start + offset) })),
      });
    });
  }

  private async stamp(key: string, uid: string) {
    const stored = atob((await this.etcd('range', { key: btoa(`/registry/${key}`) })).kvs[0].value);
    await this.etcd('deleterange', { key: btoa(`/registry/${key}`) });
    return (copyKey: string, replacements: Record<string, string>) => {
      const all = { ...replacements, [uid]: randomUUID() };
      const value = stored.replace(new RegExp(Object.keys(all).join('|'), 'g'), (found) => all[found]);
      return { key: btoa(`/registry/${copyKey}`), value: btoa(value) };
    };
  }

  private async makeStamps() {
    const { sandbox, client } = this.cluster;
    await sandbox.addNamespace('stamps-000');
    // They would replace the copies, and so many simulated kubelets would only slow the machine.
    await Promise.all([
      sandbox.controlPlane.kill('kube-controller-manager'),
      sandbox.controlPlane.kill('kube-scheduler'),
    ]);
    sandbox.kubelets.stop();

    const name = nodeName(99_999);
    const labels = {
      [ZONE_LABEL]: 'zone-x',
      'topology.kubernetes.io/region': 'region-1',
      'node.kubernetes.io/instance-type': 'large',
      'kubernetes.io/arch': 'amd64',
    };
    await sandbox.addNode(name, labels);
    const node = await client.get<Record<string, never>>(pathOf(NODES, '', name));

    const ownerUid = randomUUID();
    const own = {
      'statefulset.kubernetes.io/pod-name': 'broker-9876',
      'apps.kubernetes.io/pod-index': '9876',
      'controller-revision-hash': 'broker-5cc6f9c47b',
    };
    const ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'broker', uid: ownerUid, controller: true },
    ];
    const metadata = { name: 'broker-9876', labels: { ...LABELS, ...own }, ownerReferences };
    await client.create(pathOf(PODS, 'stamps-000'), { metadata, spec: { ...POD_SPEC, nodeName: name } });
    const at = new Date().toISOString();
    const conditions = ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'].map(
      (type) => ({ type, status: 'True', lastTransitionTime: at }),
    );
    const containerStatuses = POD_SPEC.containers.map(({ name: containerName, image }) => ({
      name: containerName,
      image,
      imageID: `${image}@sha256:${'a'.repeat(64)}`,
      containerID: `containerd://${'b'.repeat(64)}`,
      ready: true,
      restartCount: 0,
      state: { running: { startedAt: at } },
    }));
    const status = { phase: 'Running', startTime: at, conditions, containerStatuses };
    const pod = await client.mergePatch<Record<string, never>>(pathOf(PODS, 'stamps-000', 'broker-9876', 'status'), {
      status,
    });
    this.bytesPerPod = JSON.stringify(pod).length;
    return {
      node: { name, copy: await this.stamp(`minions/${name}`, node.metadata.uid) },
      pod: { ownerUid, copy: await this.stamp('pods/stamps-000/broker-9876', pod.metadata.uid) },
    };
  }
}
