// One namespace's pods, by label and by the workload that keeps them.
import { matches, type Labels, type LabelSelector } from '../kube/selector.js';
import { entryOf, groupBy } from '../runtime/maps.js';
import { naturally } from '../runtime/text.js';
import { Fleets, type Fleet } from '../topology/fleet.js';
import { isLeaving, staysWithNode, type Pod } from '../topology/pod.js';
import { isCopiedFromNode, zoneBy, ZONE_LABEL, type Zone } from '../topology/zone.js';
import type { Survey } from './survey.js';

export interface Spread {
  /** Those that are missing or unscheduled too. */
  pods: number;
  zones: Record<Zone, number>;
  /** After the loss of the largest zone. A pod with no node is taken to be lost with it. */
  left: number;
}

// These differ between a workload's pods, or change with a rollout or a failover.
const UNSTEADY = /hash|revision|pod-name|pod-index|version|chart|role$|^zonewarden\.io\//i;

// As in -a, -1b or -zone2.
const ZONE_SUFFIX = /(-zone)?-(zone|az)?(\d{0,2}[a-z]|\d{1,2})$/;

function isBystander(pod: Pod): boolean {
  return staysWithNode(pod) || pod.owner?.kind === 'Job';
}

export class Members {
  readonly pods: Pod[];
  /** The pods of Jobs and DaemonSets, and static ones. A budget must not count them. */
  readonly bystanders: Pod[];
  private readonly fleets: Fleets;
  private readonly byLabel = new Map<string, Pod[]>();
  private readonly byFleet: Map<Fleet, Pod[]>;

  constructor(
    readonly survey: Survey,
    readonly namespace: string,
  ) {
    this.fleets = new Fleets(survey.topology, survey.scales, namespace);
    const all = [...survey.topology.pods.in(namespace).values()];
    this.bystanders = all.filter(isBystander);
    this.byFleet = groupBy(
      all.filter((pod) => !isLeaving(pod) && !isBystander(pod)),
      (pod) => this.fleets.of(pod.owner),
    );
    // A rollout's surge pods will not last.
    for (const [fleet, pods] of this.byFleet)
      if (fleet.kind === 'interchangeable')
        pods.sort((left, right) => Number(right.ready) - Number(left.ready)).splice(fleet.wanted);
    this.pods = [...this.byFleet.values()].flat();
    for (const pod of this.pods)
      for (const key in pod.labels) entryOf(this.byLabel, `${key}=${pod.labels[key]}`, () => []).push(pod);
  }

  selectedBy(selector: LabelSelector | undefined): Pod[] {
    const lists = Object.entries(selector?.matchLabels ?? {}).map(
      ([key, value]) => this.byLabel.get(`${key}=${value}`) ?? [],
    );
    const fewest = lists.reduce((left, right) => (right.length < left.length ? right : left), this.pods);
    return fewest.filter(({ labels }) => matches(selector, labels));
  }

  fleetsOf(pods: readonly Pod[]): Fleet[] {
    return [...new Set(pods.map((pod) => this.fleets.of(pod.owner)))];
  }

  podsOf(fleet: Fleet): Pod[] {
    return this.byFleet.get(fleet) ?? [];
  }

  /** Whether they leave out no pod of their workloads, as a budget on a primary does. */
  areWhole(pods: readonly Pod[]): boolean {
    const counts = groupBy(pods, (pod) => this.fleets.of(pod.owner));
    return [...counts].every(([fleet, some]) => !fleet.owner || some.length === this.podsOf(fleet).length);
  }

  /** How many pods each of their workloads should have among them. */
  sizesOf(pods: readonly Pod[]): number[] {
    return [...groupBy(pods, (pod) => this.fleets.of(pod.owner))].map(([fleet, some]) =>
      'wanted' in fleet && some.length === this.podsOf(fleet).length ? fleet.wanted : some.length,
    );
  }

  spreadOf(pods: readonly Pod[], zoneLabel?: string): Spread {
    const by = { topologyKey: ZONE_LABEL, zoneLabel };
    const placed = pods.flatMap((pod) => zoneBy(this.survey.topology, by, pod) ?? []).sort(naturally);
    const counts = [...groupBy(placed, (zone) => zone)].map(([zone, each]) => [zone, each.length] as const);
    return {
      pods: Math.max(
        placed.length,
        this.sizesOf(pods).reduce((sum, size) => sum + size, 0),
      ),
      zones: Object.fromEntries(counts),
      left: placed.length - Math.max(0, ...counts.map(([, count]) => count)),
    };
  }

  isInOneZone(fleet: Fleet): boolean {
    return Object.keys(this.spreadOf(this.podsOf(fleet)).zones).length <= 1;
  }

  /** Those that are one a zone and are named for it, such as `ingester-zone-a`, count as one. */
  workloadsOf(pods: readonly Pod[]): { name: string; fleets: Fleet[]; pods: Pod[] }[] {
    const owned = this.fleetsOf(pods).filter(({ owner }) => owner);
    const stemOf = (fleet: Fleet): string => {
      const [name = '', [zone]] = [fleet.owner?.name, Object.keys(this.spreadOf(this.podsOf(fleet)).zones)];
      return name.endsWith(`-${zone}`)
        ? name.slice(0, -`-${zone}`.length).replace(/-zone$/, '')
        : name.replace(ZONE_SUFFIX, '');
    };
    const labelsOf = (fleet: Fleet): Labels => this.podsOf(fleet)[0]?.labels ?? {};
    const families = groupBy(owned, (fleet) =>
      fleet.kind === 'named' && this.isInOneZone(fleet) ? stemOf(fleet) : fleet,
    );
    return [...families.values()]
      .flatMap((fleets) => {
        const all = fleets.flatMap((fleet) => this.podsOf(fleet));
        const isOneEach = Object.keys(this.spreadOf(all).zones).length === fleets.length;
        const areAlike = Object.keys(commonLabels(fleets.map(labelsOf))).length > 0;
        return isOneEach && areAlike ? [fleets] : fleets.map((fleet) => [fleet]);
      })
      .map((fleets) => ({
        name: fleets.map((fleet) => (fleets.length > 1 ? stemOf(fleet) : fleet.owner?.name))[0] ?? '',
        fleets,
        pods: fleets.flatMap((fleet) => this.podsOf(fleet)),
      }))
      .sort((left, right) => naturally(left.name, right.name));
  }

  /** What the owners' own selectors share, or else the steady labels that all of the pods do. */
  selectorOf({ fleets, pods }: { fleets: Fleet[]; pods: Pod[] }): LabelSelector {
    const own = fleets.map(({ owner }) => this.survey.selectors.get(owner?.uid ?? ''));
    if (own.length === 1 && own[0]) return own[0];
    const matchLabels = commonLabels(own.map((selector) => selector?.matchLabels ?? {}));
    const isExact = Object.keys(matchLabels).length > 0 && this.selectedBy({ matchLabels }).length === pods.length;
    return { matchLabels: isExact ? matchLabels : commonLabels(pods.map(({ labels }) => labels)) };
  }

  /** A label with one value for each of these StatefulSets. */
  zoneLabelOf(pods: readonly Pod[]): string | undefined {
    const fleets = this.fleetsOf(pods);
    const valuesOf = (key: string, some: readonly Pod[]): Set<string | undefined> =>
      new Set(some.map(({ labels }) => labels[key]));
    return ['zone', 'name', ...Object.keys(pods[0]?.labels ?? {}).filter(isSteady)].find(
      (key) =>
        fleets.length > 1 &&
        !valuesOf(key, pods).has(undefined) &&
        valuesOf(key, pods).size === fleets.length &&
        fleets.every((fleet) => valuesOf(key, this.podsOf(fleet)).size === 1),
    );
  }
}

function isSteady(key: string): boolean {
  return !UNSTEADY.test(key) && !isCopiedFromNode(key);
}

function commonLabels([first = {}, ...others]: readonly Labels[]): Labels {
  return Object.fromEntries(
    Object.entries(first).filter(([key, value]) => isSteady(key) && others.every((labels) => labels[key] === value)),
  );
}
