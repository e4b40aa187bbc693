import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, onTestFinished } from 'vitest';
import { CLAIM_KEY } from '../../../src/drain/claim.js';
import { PROGRESS_KEY } from '../../../src/drain/progress.js';
import { microTime } from '../../../src/kube/lease.js';
import { DAEMON_SETS, DEPLOYMENTS, LEASES, NODES, pathOf, PODS, STATEFUL_SETS } from '../../../src/kube/resources.js';
import { waitFor } from '../../../src/runtime/clock.js';
import { Daemon } from '../../../src/sandbox/processes.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { trimNode } from '../../../src/topology/node.js';
import { ZONEWARDEN, type TestNamespace } from '../../support/cluster.js';
import { cluster } from './cluster.js';

const NODE_LEASES = 'kube-node-lease';
export const ALL = ['-l', 'kubernetes.io/os=linux'];
export const NAMES = ['a1', 'a2', 'b1', 'b2', 'c1', 'c2'];
export const linesOf = (file: string) =>
  existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
export const eventsOf = (output: string) =>
  output
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/** Gives each test a namespace, and puts the nodes back after it. */
export function useDrains(setNamespace: (ns: TestNamespace) => void) {
  let ns: TestNamespace;
  const scratch = (name: string) => join(cluster.sandbox.directory, `${ns.name}-${name}`);
  const nodes = async () => (await cluster.client.list<object>(pathOf(NODES))).map(trimNode);
  const cordoned = async () => (await nodes()).filter((node) => node.isCordoned).map(({ name }) => name);
  const annotated = async () =>
    (await nodes())
      .filter((node) => node.annotations[PROGRESS_KEY] ?? node.annotations[CLAIM_KEY])
      .map(({ name }) => name);
  const patchNode = (name: string, patch: object) => cluster.client.mergePatch(pathOf(NODES, '', name), patch);
  const setNodeReady = (name: string, status: string) =>
    cluster.client.mergePatch(pathOf(NODES, '', name, 'status'), {
      status: { conditions: [{ type: 'Ready', status }] },
    });
  const setBootId = (name: string, bootID: string) =>
    cluster.client.mergePatch(pathOf(NODES, '', name, 'status'), { status: { nodeInfo: { bootID } } });
  /** As a kubelet does. Until then the node has no Lease, and goes by Ready. */
  const renewLease = async (name: string, at = new Date()) => {
    const lease = { metadata: { name }, spec: { renewTime: microTime(at.getTime()) } };
    await cluster.client
      .mergePatch(pathOf(LEASES, NODE_LEASES, name), lease)
      .catch(() => cluster.client.create(pathOf(LEASES, NODE_LEASES), lease));
  };
  const dropLeases = () => cluster.client.delete(pathOf(LEASES, NODE_LEASES));
  const drain = (...args: string[]) => cluster.zonewarden(['drain', '--timeout=2m', ...args]);

  function startDrain(...args: string[]) {
    const command = [...ZONEWARDEN, 'drain', ...args];
    const daemon = new Daemon(process.execPath, command, cluster.sandbox.environment, scratch(`${performance.now()}`));
    onTestFinished(() => daemon.kill());
    return daemon;
  }

  function barePod(name: string, nodeName: string, spec = {}, metadata = {}) {
    return ns.create(PODS, name, { spec: podTemplate({}, { nodeName, ...spec }).spec }, metadata);
  }

  function workload(resource, name: string, spec: object, podSpec = {}) {
    const labels = { app: name };
    return ns.create(resource, name, {
      spec: { selector: { matchLabels: labels }, template: podTemplate(labels, podSpec), ...spec },
    });
  }

  beforeEach(async () => {
    setNamespace((ns = await cluster.namespace()));
  });

  afterEach(async () => {
    await dropLeases();
    // Those of the drains that were killed.
    await cluster.client.delete(pathOf(LEASES, 'default'));
    for (const resource of [STATEFUL_SETS, DEPLOYMENTS, DAEMON_SETS]) {
      await cluster.client.delete(pathOf(resource, ns.name));
    }
    await waitFor('the pods to go', async () => {
      await cluster.client.delete(pathOf(PODS, ns.name), { gracePeriodSeconds: 0 });
      return (await ns.pods()).length === 0;
    });
    for (const { name } of await nodes()) {
      if (!NAMES.includes(name)) await cluster.client.delete(pathOf(NODES, '', name));
      else
        await patchNode(name, {
          metadata: { annotations: { [PROGRESS_KEY]: null, [CLAIM_KEY]: null } },
          spec: { unschedulable: false },
        });
    }
  });

  return {
    cluster,
    scratch,
    nodes,
    cordoned,
    annotated,
    patchNode,
    setNodeReady,
    setBootId,
    renewLease,
    dropLeases,
    drain,
    startDrain,
    barePod,
    workload,
  };
}
