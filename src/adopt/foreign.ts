// Other projects' zone budgets. Neither rounds a percentage as we do, so each becomes a number.
import type { BudgetSpec } from '../budget/index.js';
import type { Identity } from '../kube/identity.js';
import { resolveShare } from '../kube/int-or-percent.js';
import type { Resource } from '../kube/resources.js';
import type { LabelSelector } from '../kube/selector.js';

interface ForeignSpec {
  selector?: LabelSelector;
  maxUnavailable?: number | string;
  dryRun?: boolean;
  maxUnavailablePercentage?: number;
  podNamePartitionRegex?: string;
  crossZoneEvictionDelay?: string;
}

export type Conversion =
  { spec: Partial<BudgetSpec> & { maxUnavailable: number }; notes: string[] } | { refusal: string };

interface ForeignKind {
  resource: Resource;
  /** Its zones are StatefulSets, and not what the nodes say. */
  zonesAreStatefulSets: boolean;
  /** `sizes` are the pods that each of its workloads wants. */
  convert(spec: ForeignSpec, sizes: readonly number[]): Conversion;
}

export interface ForeignBudget extends Identity {
  kind: ForeignKind;
  spec: ForeignSpec;
}

const SECONDS: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 0.001 };
// A user's pattern is never run. This recognises one whose only group is the pod's ordinal.
const CAPTURES_ORDINAL = /^[^()]*-\((\[0-9\]|\\d)\+\)\$?$/;

function secondsIn(goDuration: string): number {
  const parts = [...goDuration.slice(0, 64).matchAll(/([\d.]+)(ms|h|m|s)/g)];
  return Math.ceil(parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (SECONDS[unit] ?? 0), 0));
}

const AWS: ForeignKind = {
  resource: { apiVersion: 'zonecontrol.k8s.aws/v1', kind: 'ZoneDisruptionBudget', plural: 'zonedisruptionbudgets' },
  zonesAreStatefulSets: false,
  convert({ maxUnavailable: given, dryRun }, sizes) {
    if (given === undefined || !/^\d+%?$/.test(`${given}`))
      return { refusal: 'its maxUnavailable is no number or percentage' };
    const pods = sizes.reduce((sum, size) => sum + size, 0);
    const isShare = `${given}`.endsWith('%');
    const maxUnavailable = isShare ? resolveShare(given, pods, 'up') : Number(given);
    return {
      spec: { maxUnavailable, ...(dryRun && { enforcement: 'Warn' }) },
      notes: isShare
        ? [`AWS rounds ${given} of all ${pods} pods up to ${maxUnavailable}. Revisit that number when you scale.`]
        : [],
    };
  },
};

const GRAFANA: ForeignKind = {
  resource: {
    apiVersion: 'rollout-operator.grafana.com/v1',
    kind: 'ZoneAwarePodDisruptionBudget',
    plural: 'zoneawarepoddisruptionbudgets',
  },
  zonesAreStatefulSets: true,
  convert({ maxUnavailable: count, maxUnavailablePercentage: percent, ...more }, sizes) {
    const { podNamePartitionRegex: pattern, crossZoneEvictionDelay: delay } = more;
    if (pattern && !CAPTURES_ORDINAL.test(pattern))
      return {
        refusal:
          "its podNamePartitionRegex takes something other than the pod's ordinal. Choose a partitionKey by hand",
      };
    const smallest = Math.min(...sizes);
    const share = !Number(count) && percent ? Math.max(1, resolveShare(`${percent}%`, smallest, 'down')) : undefined;
    const maxUnavailable = share ?? Number(count ?? (percent === 0 ? 0 : 1));
    const settleSeconds = secondsIn(delay ?? '');
    return {
      spec: {
        maxUnavailable,
        ...(pattern && { partitionKey: 'apps.kubernetes.io/pod-index' }),
        ...(settleSeconds > 0 && { settleSeconds }),
      },
      notes: share
        ? [
            `Grafana rounds ${percent}% of a StatefulSet's ${smallest} pods down to ${share}, and at least 1. Revisit that number when you scale.`,
          ]
        : [],
    };
  },
};

export const FOREIGN_KINDS = [AWS, GRAFANA];
