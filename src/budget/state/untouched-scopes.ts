import { matches, type Labels } from '../../kube/selector.js';
import type { Pod } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import type { Workload } from '../../topology/workload.js';
import { isAtRest, ownersIn } from '../count/rest.js';
import type { Scope } from '../count/scope.js';
import type { Snapshot } from '../count/snapshot.js';

interface Resting {
  scope: Scope;
  /** The UIDs and names of its owners. */
  owners: Set<string | undefined>;
}

const NONE: ReadonlyMap<string, Scope> = new Map();

/** The budgets that no change has reached since they were counted, so that a change recounts only its own. */
export class UntouchedScopes {
  private readonly byNamespace = new Map<string, { nodesRevision: number; resting: Map<string, Resting> }>();

  constructor(private readonly topology: Topology) {
    topology.pods.onChange((previous, next) => {
      for (const pod of [previous, next]) if (pod) this.notePod(pod);
    });
    for (const workloads of [topology.statefulSets, topology.deployments, topology.replicaSets]) {
      workloads.onChange((previous, next) => {
        for (const workload of [previous, next]) if (workload) this.noteWorkload(workload);
      });
    }
  }

  in(namespace: string): ReadonlyMap<string, Scope> {
    const known = this.byNamespace.get(namespace);
    if (known?.nodesRevision !== this.topology.nodesRevision) return NONE;
    return new Map([...known.resting].map(([uid, { scope }]) => [uid, scope]));
  }

  keep({ ledger, scopes, entries }: Snapshot): void {
    const before = this.byNamespace.get(ledger.namespace)?.resting;
    const resting = new Map<string, Resting>();
    for (const scope of scopes) {
      const { uid } = scope.census.budget;
      const known = before?.get(uid);
      if (known?.scope === scope) resting.set(uid, known);
      else if (isAtRest(scope, entries, ledger)) {
        const names = [...scope.fleets].flatMap(({ owner }) => owner?.name ?? []);
        resting.set(uid, { scope, owners: new Set([...ownersIn(scope), ...names]) });
      }
    }
    this.byNamespace.set(ledger.namespace, { nodesRevision: this.topology.nodesRevision, resting });
  }

  forget(namespace: string): void {
    this.byNamespace.delete(namespace);
  }

  // Any pod that has a member's name keeps a StatefulSet from making that member.
  private notePod({ namespace, name, labels, owner }: Pod): void {
    this.touch(namespace, labels, owner?.uid, name.slice(0, name.lastIndexOf('-')));
  }

  private noteWorkload({ namespace, uid, templateLabels, owner }: Workload): void {
    this.touch(namespace, templateLabels, uid, owner?.uid);
  }

  private touch(namespace: string, labels: Labels, one?: string, other?: string): void {
    const resting = this.byNamespace.get(namespace)?.resting;
    for (const [uid, { scope, owners }] of resting ?? []) {
      if (owners.has(one) || owners.has(other) || matches(scope.census.budget.spec.selector, labels))
        resting?.delete(uid);
    }
  }
}
