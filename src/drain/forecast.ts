// What a drain would do to each workload, if the cluster stayed as it is.
import { Ahead, judge, wavesOf, type Census } from '../budget/index.js';
import { entryOf, groupBy } from '../runtime/maps.js';
import { duration, naturally, plural } from '../runtime/text.js';
import { isAvailable } from '../topology/availability.js';
import { Fleets, type Fleet } from '../topology/fleet.js';
import type { Node } from '../topology/node.js';
import type { Pod } from '../topology/pod.js';
import type { DrainView } from './view.js';

export interface WorkloadForecast {
  workload: string;
  /** Null where no pod can ever go. */
  waves: number | null;
  /** Available pods at the worst moment, of `pods`. */
  left: number;
  pods: number;
  seconds?: number;
}

export interface ZoneForecast {
  waves: number | null;
  /** Of the slowest workload whose time is known. Commands and shutdowns come on top. */
  seconds?: number;
  workloads: WorkloadForecast[];
}

// A pod that turned Ready later than this after its creation has most likely been Ready before.
const LONGEST_START_MS = 3_600_000;
const MOST_SHOWN = 20;

/** The median time that these pods took from their creation to Ready. */
function startMsOf(pods: readonly Pod[]): number | undefined {
  const times = pods.flatMap(({ ready, readyChangedAt, createdAt }) => (ready ? readyChangedAt - createdAt : []));
  const plausible = times.filter((time) => time < LONGEST_START_MS).sort((left, right) => left - right);
  return plausible[Math.floor(plausible.length / 2)];
}

function forecastOf(
  view: DrainView,
  subject: Census | Fleet,
  moving: readonly Pod[],
  batches: number,
): WorkloadForecast {
  const { topology, state, options } = view;
  const isBudget = 'budget' in subject;
  const all = isBudget ? subject.pods() : subject.pods;
  const perNode = [...groupBy(moving, ({ node }) => node).values()]
    .map((pods) => pods.length)
    .sort((left, right) => right - left);
  const onFullest = perNode.slice(0, options.maxParallel).reduce((sum, count) => sum + count, 0);
  const planned = wavesOf(state, moving, 'evict', onFullest);
  const waves = planned ? Math.max(planned.length, Math.min(batches, perNode.length)) : null;
  const ahead = new Ahead(state, true);
  const isLost = (pod: Pod): boolean => !judge(state, pod, { as: 'evict', ahead }).isReplacing;
  const mostLost = Math.max(0, ...(planned ?? []).map((wave) => wave.filter(isLost).length));
  const startMs = startMsOf(all);
  const settleSeconds = isBudget ? (subject.budget.spec.settleSeconds ?? 0) : 0;
  const { namespace, name } = isBudget
    ? subject.budget
    : { namespace: moving[0]?.namespace, name: subject.owner?.name };
  return {
    workload: `${isBudget ? 'budget' : subject.owner?.kind} ${namespace}/${name}${isBudget && subject.partition ? ` (${subject.partition})` : ''}`,
    waves,
    left: all.filter((pod) => isAvailable(topology, pod)).length - mostLost,
    pods: isBudget ? subject.totals().expected : all.length,
    seconds: waves === null || startMs === undefined ? undefined : Math.round((waves * startMs) / 1000) + settleSeconds,
  };
}

export function forecastZone(view: DrainView, nodes: readonly Node[]): ZoneForecast {
  const { topology, state, options } = view;
  const fleets = new Map<string, Fleets>();
  const fleetOf = ({ namespace, owner }: Pod): Fleet =>
    entryOf(fleets, namespace, () => new Fleets(topology, state.scales, namespace)).of(owner);
  const moving = nodes.flatMap((node) => view.podsToMove(node)).filter((pod) => isAvailable(topology, pod));
  const subjects = moving.flatMap((pod) => {
    const censuses = view.enforcing(pod);
    return (censuses.length > 0 ? censuses : pod.owner ? [fleetOf(pod)] : []).map((subject) => ({ subject, pod }));
  });
  const batches = Math.ceil(nodes.length / (options.maxParallel ?? nodes.length));
  const workloads = [...groupBy(subjects, ({ subject }) => subject)]
    .map(([subject, group]) =>
      forecastOf(
        view,
        subject,
        group.map(({ pod }) => pod),
        batches,
      ),
    )
    .sort((left, right) => left.left / left.pods - right.left / right.pods || naturally(left.workload, right.workload));
  const times = workloads.flatMap(({ seconds }) => seconds ?? []);
  return {
    waves: workloads.some(({ waves }) => waves === null)
      ? null
      : Math.max(batches, ...workloads.map(({ waves }) => waves ?? 0)),
    seconds: times.length > 0 ? Math.max(...times) : undefined,
    workloads,
  };
}

export function describeForecast(forecast: ZoneForecast): string[] {
  const pace = ({ waves, seconds }: ZoneForecast | WorkloadForecast): string =>
    waves === null
      ? 'never'
      : `${plural(waves, 'wave')}${seconds === undefined ? '' : `, about ${duration(seconds * 1000)}`}`;
  const { workloads } = forecast;
  return [
    `     Forecast: ${pace(forecast)}`,
    ...workloads
      .slice(0, MOST_SHOWN)
      .map(
        (each) => `       ${each.workload}: ${each.left} of ${plural(each.pods, 'pod')} left at worst; ${pace(each)}`,
      ),
    ...(workloads.length > MOST_SHOWN
      ? [`       and ${workloads.length - MOST_SHOWN} more that keep a larger share`]
      : []),
  ];
}
