import type { V1ResourceQuota } from '@kubernetes/client-node';
import { identityOf, type Identity, type Wire } from '../kube/identity.js';
import { millisOf } from '../kube/quantity.js';
import { meets, type Requirement } from '../kube/selector.js';
import { amountIn, LIMITS, type Demand } from './demand.js';
import type { PodSpec } from './subject.js';

export interface Quota extends Identity {
  /** `resource` is as in a `Demand`, and `key` as the quota writes it. */
  caps: { key: string; resource: string; hard: number; used: number }[];
  scopes: Requirement[];
}

export function trimQuota(raw: Wire<V1ResourceQuota>): Quota {
  const { hard = {}, scopes = [], scopeSelector } = raw.spec ?? {};
  const selected = (scopeSelector?.matchExpressions ?? []).map(({ scopeName, ...rest }) => ({
    key: scopeName,
    ...rest,
  }));
  return {
    ...identityOf(raw),
    caps: Object.entries(hard).map(([key, amount]) => ({
      key,
      resource: key.replace(/^requests\.|^count\/(?=pods$)/, ''),
      hard: millisOf(amount),
      used: millisOf(raw.status?.used?.[key]),
    })),
    scopes: [...scopes.map((key) => ({ key, operator: 'Exists' })), ...selected],
  };
}

/** A workload's pods never have a deadline, so `Terminating` never applies. */
export function appliesTo({ scopes }: Quota, { priorityClassName }: PodSpec, demand: Demand): boolean {
  const asks = ['cpu', 'memory'].some(
    (resource) => amountIn(demand, resource) + amountIn(demand, LIMITS + resource) > 0,
  );
  const traits = {
    NotTerminating: '',
    [asks ? 'NotBestEffort' : 'BestEffort']: '',
    ...(priorityClassName && { PriorityClass: priorityClassName }),
  };
  return scopes.every((scope) => meets(scope, traits));
}
