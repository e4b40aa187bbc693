import { expect } from 'vitest';
import { BUILT_IN_BUDGETS, DEPLOYMENTS } from '../../src/kube/resources.js';
import { addZonalStatefulSet, podTemplate } from '../../src/sandbox/workloads.js';
import { ZONE_LABEL } from '../../src/topology/zone.js';
import type { TestNamespace } from './cluster.js';

/** A StatefulSet with a pod in each of the zones named, as in `aabc`. */
export function addSet(ns: TestNamespace, name: string, zones: string, more = {}, port?: number) {
  const ported = port && { containers: [{ name: 'main', image: 'main', ports: [{ containerPort: port }] }] };
  const spec = { template: podTemplate({ app: name, ...more }, ported) };
  return addZonalStatefulSet(ns.cluster.sandbox, {
    namespace: ns.name,
    name,
    zones: zones.split(''),
    replicas: zones.length,
    spec,
  });
}

export function addDeployment(ns: TestNamespace, name: string, replicas: number, more = {}) {
  const selector = { matchLabels: { app: name } };
  const spread = { maxSkew: 1, topologyKey: ZONE_LABEL, whenUnsatisfiable: 'DoNotSchedule', labelSelector: selector };
  const template = podTemplate({ app: name }, { topologySpreadConstraints: [spread] });
  return ns.create(DEPLOYMENTS, name, { spec: { replicas, selector, template, ...more } });
}

export function addBuiltIn(
  ns: TestNamespace,
  name: string,
  spec: object = { maxUnavailable: 1 },
  matchLabels: object = { app: name },
) {
  return ns.create(BUILT_IN_BUDGETS, name, { spec: { selector: { matchLabels }, ...spec } });
}

export async function adopt(ns: TestNamespace, ...flags: string[]) {
  const { code, stdout, stderr } = await ns.cluster.zonewarden(['adopt', '-n', ns.name, ...flags]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return stdout;
}

export async function findingsIn(ns: TestNamespace, ...flags: string[]) {
  const { findings } = JSON.parse(await adopt(ns, '-o', 'json', ...flags));
  return Object.fromEntries(findings.map((finding) => [finding.name, finding]));
}
