// Reads what `adopt` needs of a cluster. Zonewarden need not be installed.
import type { V1Deployment, V1PodDisruptionBudget, V1PodDisruptionBudgetSpec } from '@kubernetes/client-node';
import { ignoring, type KubeClient } from '../kube/client.js';
import { identityOf, type Identity, type KubeObject, type Wire } from '../kube/identity.js';
import {
  BUILT_IN_BUDGETS,
  DEPLOYMENTS,
  NODES,
  pathOf,
  PODS,
  REPLICA_SETS,
  STATEFUL_SETS,
  ZONE_BUDGETS,
  type Resource,
} from '../kube/resources.js';
import type { LabelSelector } from '../kube/selector.js';
import { systemClock } from '../runtime/clock.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { trimBuiltInBudget } from '../topology/built-in-budget.js';
import { Fleets } from '../topology/fleet.js';
import { trimNode } from '../topology/node.js';
import { OwnerReader } from '../topology/owner-reader.js';
import type { RawPod } from '../topology/pod.js';
import { Scales } from '../topology/scales.js';
import { trimStatefulSet } from '../topology/stateful-set.js';
import { Topology } from '../topology/topology.js';
import { trimWorkload } from '../topology/workload.js';
import { FOREIGN_KINDS, type ForeignBudget } from './foreign.js';
import { fitOf, type Fit } from './recipes.js';

export type PodBudget = Identity & { spec: V1PodDisruptionBudgetSpec };
export type ZoneBudget = Identity & { selector: LabelSelector };

export interface Survey {
  topology: Topology;
  scales: Scales;
  /** By the UID of each Deployment and StatefulSet. */
  selectors: Map<string, LabelSelector>;
  /** The UIDs of the Deployments that can run a pod beside its replacement. */
  overlapping: Set<string>;
  /** The UIDs of the Deployments that mount a claim. */
  withClaims: Set<string>;
  /** By the UID of each pod that a recipe fits. */
  fits: Map<string, Fit>;
  /** Without our backstops. */
  builtInBudgets: PodBudget[];
  foreignBudgets: ForeignBudget[];
  zoneBudgets: ZoneBudget[];
  notes: string[];
}

const LOOK_UPS_AT_ONCE = 8;

/** Errs towards no. The server has the last word, in the budget's `ReplacesFirst` condition. */
function canOverlap(raw: Wire<V1Deployment>): boolean {
  const { containers, volumes, affinity, hostNetwork, nodeName, nodeSelector } = raw.spec?.template.spec ?? {};
  const { surge } = trimWorkload(raw);
  return (
    Boolean(surge?.pods) &&
    !surge?.skewsSpread &&
    !hostNetwork &&
    !nodeName &&
    !nodeSelector?.['kubernetes.io/hostname'] &&
    !containers?.some(({ ports }) => ports?.some(({ hostPort }) => hostPort)) &&
    !volumes?.some(({ persistentVolumeClaim }) => persistentVolumeClaim) &&
    !affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length
  );
}

export async function survey(client: KubeClient, namespace: string | undefined): Promise<Survey> {
  const topology = new Topology();
  const owners = new OwnerReader(client);
  const found: Survey = {
    topology,
    scales: new Scales((within, owner) => owners.read(within, owner), topology, systemClock),
    selectors: new Map(),
    overlapping: new Set(),
    withClaims: new Set(),
    fits: new Map(),
    builtInBudgets: [],
    foreignBudgets: [],
    zoneBudgets: [],
    notes: [],
  };
  const each = <Raw>(resource: Resource, onItem: (raw: Raw) => unknown): Promise<string> =>
    client.each(pathOf(resource, resource === NODES ? '' : namespace), {}, onItem);
  const optional = <Raw>(resource: Resource, onItem: (raw: Raw) => unknown): Promise<unknown> =>
    each(resource, onItem)
      .catch(ignoring(404))
      .catch((error: unknown) => {
        ignoring(403)(error);
        found.notes.push(
          `You may not list ${resource.plural} of ${resource.apiVersion}, so any that exist are left out.`,
        );
      });

  await Promise.all([
    each<object>(NODES, (raw) => topology.nodes.put(trimNode(raw))),
    each<RawPod>(PODS, (raw) => {
      const pod = topology.trimPod(raw);
      // A system's Deployments are its tools and gateways.
      const fit = pod.owner?.kind === REPLICA_SETS.kind ? undefined : fitOf(raw);
      if (fit) found.fits.set(pod.uid, fit);
      topology.pods.put(pod);
    }),
    each<object>(STATEFUL_SETS, (raw) => topology.statefulSets.put(trimStatefulSet(raw))),
    each<object>(REPLICA_SETS, (raw) => topology.replicaSets.put(trimWorkload(raw))),
    each<Wire<V1Deployment>>(DEPLOYMENTS, (raw) => {
      const deployment = trimWorkload(raw);
      topology.deployments.put(deployment);
      found.selectors.set(deployment.uid, raw.spec?.selector ?? {});
      if (raw.spec?.template.spec?.volumes?.some((each) => each.persistentVolumeClaim))
        found.withClaims.add(deployment.uid);
      if (canOverlap(raw)) found.overlapping.add(deployment.uid);
    }),
    each<Wire<V1PodDisruptionBudget>>(BUILT_IN_BUDGETS, (raw) => {
      if (!trimBuiltInBudget(raw).backstop) found.builtInBudgets.push({ ...identityOf(raw), spec: raw.spec ?? {} });
    }),
    optional<KubeObject & { spec: { selector: LabelSelector } }>(ZONE_BUDGETS, (raw) =>
      found.zoneBudgets.push({ ...identityOf(raw), selector: raw.spec.selector }),
    ),
    ...FOREIGN_KINDS.map((kind) =>
      optional<KubeObject & { spec?: ForeignBudget['spec'] }>(kind.resource, (raw) =>
        found.foreignBudgets.push({ ...identityOf(raw), kind, spec: raw.spec ?? {} }),
      ),
    ),
  ]);
  for (const { uid, podSelector } of topology.statefulSets.all()) found.selectors.set(uid, podSelector);
  await forEachSettled(topology.pods.namespaces(), LOOK_UPS_AT_ONCE, (within) => {
    const fleets = new Fleets(topology, found.scales, within);
    for (const { owner } of topology.podGroups(within)) fleets.of(owner);
    return found.scales.lookUp(within, fleets.scaled);
  });
  found.notes.sort();
  return found;
}
