import type { V1PodAffinityTerm } from '@kubernetes/client-node';
import { labelValue, matches, type Labels, type LabelSelector, type Requirement } from '../kube/selector.js';
import { hashLabelOf, type Subject } from './subject.js';

/** A required pod affinity or anti-affinity term, as the scheduler sees it. */
export interface PodTerm {
  topologyKey: string;
  selector: LabelSelector | undefined;
  namespaces: readonly string[];
  namespaceSelector: LabelSelector | undefined;
}

export interface Namespaced {
  namespace: string;
  namespaceLabels: Labels;
}

/** For a running pod's term, into whose selector the API server has already merged the label keys. */
export function podTermOf(raw: V1PodAffinityTerm, namespace: string, more: Requirement[] = []): PodTerm {
  const { topologyKey, labelSelector, namespaceSelector, namespaces = [] } = raw;
  return {
    topologyKey,
    selector: labelSelector && {
      matchLabels: labelSelector.matchLabels,
      matchExpressions: [...(labelSelector.matchExpressions ?? []), ...more],
    },
    namespaces: namespaces.length === 0 && !namespaceSelector ? [namespace] : namespaces,
    namespaceSelector,
  };
}

/** A pod's labels: the template's, and those by which its controller tells revisions apart. */
export function labelsOfRevision(subject: Subject, revision: 'old' | 'new'): Labels {
  const { kind, podLabels } = subject;
  // No real label value has brackets.
  const value = `(${revision})`;
  return kind === 'Deployment'
    ? { ...podLabels, [hashLabelOf(subject)]: value }
    : { ...podLabels, 'controller-revision-hash': value, 'pod-template-generation': value };
}

/** A term as it stands in a pod of this revision. */
export function termOf(subject: Subject, raw: V1PodAffinityTerm, revision: 'old' | 'new'): PodTerm {
  const labels = labelsOfRevision(subject, revision);
  const requirements = (operator: string, keys: readonly string[] = []): Requirement[] =>
    keys.flatMap((key) => {
      const value = labelValue(labels, key);
      return value === undefined ? [] : [{ key, operator, values: [value] }];
    });
  return podTermOf(raw, subject.namespace, [
    ...requirements('In', raw.matchLabelKeys),
    ...requirements('NotIn', raw.mismatchLabelKeys),
  ]);
}

/** The required terms of a pod of this revision. */
export function termsOf(subject: Subject, kind: 'podAffinity' | 'podAntiAffinity', revision: 'old' | 'new'): PodTerm[] {
  const terms = subject.pod.affinity?.[kind]?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  return terms.map((raw) => termOf(subject, raw, revision));
}

export function covers(term: PodTerm, { namespace, namespaceLabels }: Namespaced): boolean {
  return term.namespaces.includes(namespace) || matches(term.namespaceSelector, namespaceLabels);
}

export function selects(term: PodTerm, where: Namespaced, labels: Labels): boolean {
  return covers(term, where) && matches(term.selector, labels);
}
