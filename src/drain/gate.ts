// Whether a zone may go. The server judges evictions, but nothing judges a cordon or a reboot.
import {
  describePolicyRefusal,
  describeRefusal,
  isEnforced,
  isOpen,
  overrideOf,
  PolicyJudge,
  roomIn,
  type Census,
  replacesFirst,
} from '../budget/index.js';
import { groupBy } from '../runtime/maps.js';
import type { Node } from '../topology/node.js';
import { isLeaving, type Pod } from '../topology/pod.js';
import { awaitedOn } from './progress.js';
import { AwaitedWorkloads } from './recovery.js';
import type { Wait } from './report.js';
import type { DrainView } from './view.js';

type Step = 'cordon' | 'command';

/** A node that was emptied in a window may be finished after it. */
function optionsFor(step: Step): { ignoresWindows: boolean } {
  return { ignoresWindows: step === 'command' };
}

/** Make it before the nodes are emptied, for it goes on asking about the pods that they held. */
export class ZoneGate {
  private readonly residents: Pod[];
  /** Those on the run's other nodes, or evicted by it. Their budgets also speak for a node that holds no pod of theirs. */
  private readonly others: Pod[];
  /** Those that the server would not let go unjudged. */
  private readonly guarded: Set<Pod>;

  constructor(
    private readonly view: DrainView,
    nodes: readonly Node[],
  ) {
    const names = new Set(nodes.map(({ name }) => name));
    // An earlier run may have left the nodes empty.
    const moved = new AwaitedWorkloads(view, awaitedOn(view.nodes(), {})).pods();
    const all = [...new Set([...view.nodes().flatMap((node) => view.podsAtStake(node)), ...moved])];
    this.residents = all.filter((pod) => names.has(pod.node ?? ''));
    this.others = all.filter((pod) => !names.has(pod.node ?? ''));
    const now = view.clock.wallTime();
    this.guarded = new Set(all.filter((pod) => pod.ready && !isLeaving(pod) && !overrideOf(view.state, pod, now)));
  }

  /** Why none of these nodes may be cordoned now, or have its command run. */
  waits(nodes: readonly Node[], step: Step): Wait[] {
    if (this.view.state.isStale())
      return [{ reason: 'StaleView', subject: 'This run', message: 'waits for a current view' }];
    return [...this.byPolicies(nodes, step), ...this.byBudgets(nodes, step)];
  }

  /** A command takes down the pods that stay on its node, which no eviction charges. `busy` nodes have theirs under way. */
  waitsForRoom(node: Node, busy: readonly Node[]): Wait[] {
    const { view } = this;
    const staying = (nodes: readonly Node[]): { pod: Pod; census: Census }[] =>
      nodes
        .flatMap((each) => view.podsOn(each))
        .filter((pod) => pod.ready && !isLeaving(pod) && !overrideOf(view.state, pod, view.clock.wallTime()))
        .flatMap((pod) => view.enforcing(pod).map((census) => ({ pod, census })));
    const taken = staying(busy);
    return staying([node]).flatMap(({ pod, census }, _index, own) => {
      const zone = census.zoneOf(pod);
      const countIn = (pods: typeof own): number => pods.filter((each) => each.census === census).length;
      const { pods, refusal } = roomIn(census, zone, [], '', optionsFor('command'));
      // A node that holds more than the limit could otherwise never go.
      if (pods > 0 && (countIn(taken) === 0 || countIn(taken) + countIn(own) <= pods)) return [];
      const message = refusal
        ? describeRefusal(refusal, view.clock.wallTime())
        : `budget ${census.budget.name}: zone ${zone} has no room for another node's command`;
      return { reason: 'Budget' as const, subject: census.budget.namespace, message };
    });
  }

  private byPolicies([node]: readonly Node[], step: Step): Wait[] {
    const { state } = this.view;
    if (state.policies.size === 0) return [];
    const judge = new PolicyJudge(state, optionsFor(step));
    const pods = this.residents.length > 0 ? this.residents : this.others;
    for (const pod of pods.filter((each) => this.guarded.has(each))) {
      const refusal = judge.refusalsOf({ ...pod, node: node?.name }).find(isEnforced);
      if (refusal) return [{ reason: 'Policy', subject: pod.namespace, message: describePolicyRefusal(refusal) }];
    }
    return [];
  }

  private byBudgets(nodes: readonly Node[], step: Step): Wait[] {
    const { view } = this;
    const byCensus = (pods: readonly Pod[]): Map<Census, { pod: Pod }[]> =>
      groupBy(
        pods.flatMap((pod) => view.enforcing(pod).map((census) => ({ census, pod }))),
        ({ census }) => census,
      );
    const residents = byCensus(this.residents);
    return [...new Set([...residents.keys(), ...byCensus(this.others).keys()])].flatMap((census) => {
      const held = residents.get(census)?.map(({ pod }) => pod) ?? [];
      const isGuarded = held.some((pod) => this.guarded.has(pod));
      const isLost = (pod: Pod): boolean => this.guarded.has(pod) && !replacesFirst(view.topology, census.budget, pod);
      // Unready pods, and those with an override, pass whatever the other zones do.
      if (held.length > 0 && !held.some((pod) => this.guarded.has(pod) || isLeaving(pod))) return [];
      const hosts = step === 'cordon' && isGuarded ? held.map(({ node }) => node) : nodes.map(({ name }) => name);
      const zones = [...new Set(hosts.flatMap((node) => census.knownZoneOf({ node }) ?? []))];
      const refusals = zones
        .filter((zone) => held.length > 0 || census.expectedIn(zone) > 0)
        .map((zone) => {
          // A zone that is disrupted already may be at its limit only until its own pods have moved.
          const needsRoom = step === 'cordon' && held.some(isLost) && !census.disruptedZones().has(zone);
          const mayGo = !needsRoom && isOpen(census, zone, optionsFor(step));
          return mayGo ? undefined : roomIn(census, zone, [], '', optionsFor(step)).refusal;
        });
      // By another topology key the nodes are in several zones, and one that is open is enough to begin.
      const [refusal] = refusals;
      if (!refusal || refusals.includes(undefined)) return [];
      const message = describeRefusal(refusal, view.clock.wallTime());
      return { reason: 'Budget' as const, subject: census.budget.namespace, message };
    });
  }
}
