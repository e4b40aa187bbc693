// A zone's rehearsed waves, as each workload would feel them.
import type { Census } from '../budget/index.js';
import { groupBy } from '../runtime/maps.js';
import { duration, naturally, plural } from '../runtime/text.js';
import { isAvailable } from '../topology/availability.js';
import type { Fleet } from '../topology/fleet.js';
import type { Pod } from '../topology/pod.js';
import { fleetsIn } from './recovery.js';
import type { Played } from './rehearsal.js';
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
  /** What holds some of its pods until something changes, and what will have no node afterwards. */
  notes: string[];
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
  { topology }: DrainView,
  subject: Census | Fleet,
  waves: number | null,
  mostDown: number,
): WorkloadForecast {
  const isBudget = 'budget' in subject;
  const all = isBudget ? subject.pods() : subject.pods;
  const startMs = startMsOf(all);
  const settleSeconds = isBudget ? (subject.budget.spec.settleSeconds ?? 0) : 0;
  const { namespace, name } = isBudget ? subject.budget : { namespace: all[0]?.namespace, name: subject.owner?.name };
  return {
    workload: `${isBudget ? 'budget' : subject.owner?.kind} ${namespace}/${name}${isBudget && subject.partition ? ` (${subject.partition})` : ''}`,
    waves,
    left: all.filter((pod) => isAvailable(topology, pod)).length - mostDown,
    pods: isBudget ? subject.totals().expected : all.length,
    seconds: waves === null || startMs === undefined ? undefined : Math.round((waves * startMs) / 1000) + settleSeconds,
  };
}

export function forecastZone(view: DrainView, { waves, left, isStuck }: Played, notes: string[]): ZoneForecast {
  const fleetOf = fleetsIn(view);
  const subjectsOf = (pod: Pod): (Census | Fleet)[] => {
    const censuses = view.enforcing(pod);
    return censuses.length > 0 || !pod.owner ? censuses : [fleetOf(pod)];
  };
  const tally = (pods: Pod[]): Map<Census | Fleet, unknown[]> =>
    groupBy(pods.flatMap(subjectsOf), (subject) => subject);
  const held = tally(left);
  const evicted = waves.map((wave) => tally(wave.evicted));
  const down = waves.map((wave) => tally(wave.down.filter((pod) => isAvailable(view.topology, pod))));
  const workloads = [...new Set([held, ...evicted].flatMap((each) => [...each.keys()]))]
    .map((subject) => {
      const mostDown = Math.max(0, ...down.map((each) => each.get(subject)?.length ?? 0));
      const count = held.has(subject) ? null : evicted.filter((each) => each.has(subject)).length;
      return forecastOf(view, subject, count, mostDown);
    })
    .sort((left, right) => left.left / left.pods - right.left / right.pods || naturally(left.workload, right.workload));
  const times = workloads.flatMap(({ seconds }) => seconds ?? []);
  return {
    waves: isStuck ? null : Math.max(1, waves.length),
    seconds: times.length > 0 ? Math.max(...times) : undefined,
    workloads,
    notes,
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
    ...forecast.notes.slice(0, MOST_SHOWN).map((note) => `     ${note}`),
  ];
}
