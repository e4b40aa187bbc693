// What one namespace's edit rights can create.
import { BACKOFF_POLICIES, STATEFUL_SETS, ZONE_BUDGETS, ZONE_ROLLOUTS } from '../../src/kube/resources.js';
import { forEachSettled } from '../../src/runtime/concurrency.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import type { TestNamespace } from './cluster.js';

export const PER_POD = { partitionKey: 'statefulset.kubernetes.io/pod-name' };

export function many(from: number, to: number, make: (name: string) => Promise<unknown>) {
  return forEachSettled(
    Array.from({ length: to - from }, (_, index) => `n${from + index}`),
    8,
    make,
  );
}

/** It wants pods that can never be made, or none. */
export function emptySet(ns: TestNamespace, name: string, replicas: number) {
  const labels = { app: name };
  const template = podTemplate(labels, { serviceAccountName: 'absent' });
  const spec = { replicas, selector: { matchLabels: labels }, template, updateStrategy: { type: 'OnDelete' } };
  return ns.create(STATEFUL_SETS, name, { spec }, { labels });
}

export function budget(ns: TestNamespace, name: string, spec = {}) {
  return ns.create(ZONE_BUDGETS, name, {
    spec: { selector: { matchLabels: { app: name } }, maxUnavailable: 1, ...spec },
  });
}

export function rollout(ns: TestNamespace, name: string) {
  return ns.create(ZONE_ROLLOUTS, name, { spec: { selector: { matchLabels: { app: name } }, maxUnavailable: 1 } });
}

export function policy(ns: TestNamespace, name: string) {
  return ns.create(BACKOFF_POLICIES, name, { spec: { selector: { matchLabels: { app: name } } } });
}
