import type { Collection } from '../../kube/collection.js';
import { isAtLeast, newest } from '../../kube/identity.js';
import { matches } from '../../kube/selector.js';
import { naturally } from '../../runtime/text.js';
import { isAvailable } from '../../topology/availability.js';
import type { Departure } from '../../topology/departures.js';
import { Fleets, type ScaleSource } from '../../topology/fleet.js';
import { isLeaving, type OwnerRef } from '../../topology/pod.js';
import type { Topology } from '../../topology/topology.js';
import type { Ledger, LedgerSpec, Reservation } from '../ledger.js';
import type { Budget } from '../schema.js';
import type { Census } from './census.js';
import { count, type Entry } from './count.js';
import { LimitError, limitLabelTests, Meter, MOST_POLLED_OWNERS } from './limits.js';
import { openingOf } from './openings.js';
import { fleetAfter } from './owners.js';
import { isInvolved } from './rest.js';
import { scopeOf, type FleetVacancy, type Memory, type Scope } from './scope.js';
import { noteSettling } from './settling.js';
import { phaseOf, type Evidence } from './vacancy-phase.js';
import { fromDeparture, fromReservation, type Vacancy } from './vacancy.js';

/** All that a verdict may rest on, besides the ledger. */
export interface View {
  topology: Topology;
  budgets: Collection<Budget>;
  scales: ScaleSource;
}

/** One namespace at one moment: each budget's census, and where each reservation and departure stands. */
export interface Snapshot {
  ledger: Ledger;
  scopes: Scope[];
  censuses: Census[];
  podsVersion: string;
  entries: Entry[];
  fleets: Fleets;
  /** Departures that no budget selects. */
  unselected: Departure[];
  /** The limit that the namespace is past, if any. Nothing is counted then, and nothing that needs a count may happen. */
  excess?: string;
}

/** By the budget's UID. */
export type Memories = ReadonlyMap<string, Memory>;

export function budgetsIn(view: View, namespace: string): Budget[] {
  return [...view.budgets.in(namespace).values()].sort((left, right) => naturally(left.name, right.name));
}

/** `untouched` are earlier scopes, by their budget's UID, that no change to a pod, an owner or a node has reached. */
export function takeSnapshot(
  view: View,
  ledger: Ledger,
  budgets = budgetsIn(view, ledger.namespace),
  memories?: Memories,
  untouched?: ReadonlyMap<string, Scope>,
): Snapshot {
  try {
    return countAll(view, ledger, budgets, memories, untouched);
  } catch (error) {
    if (!(error instanceof LimitError)) throw error;
    return snapshotPast(error.message, view, ledger);
  }
}

export function snapshotPast(excess: string, { topology, scales }: View, ledger: Ledger): Snapshot {
  const fleets = new Fleets(topology, scales, ledger.namespace);
  return { ledger, scopes: [], censuses: [], entries: [], fleets, unselected: [], podsVersion: '', excess };
}

function countAll(
  view: View,
  ledger: Ledger,
  budgets: readonly Budget[],
  memories?: Memories,
  untouched?: ReadonlyMap<string, Scope>,
): Snapshot {
  const { topology } = view;
  const { namespace } = ledger;
  limitLabelTests(topology, namespace, budgets);
  const fleets = new Fleets(topology, view.scales, namespace);
  const withFleet = (vacancy: Vacancy, owner: OwnerRef | undefined): FleetVacancy => ({
    vacancy,
    fleet: fleetAfter(topology, fleets, namespace, vacancy, owner),
  });

  const departures = new Map([...topology.departures.in(namespace)].map((departure) => [departure.uid, departure]));
  const vacancies = ledger.spec.reservations.map((reservation) => {
    const vacancy = fromReservation(reservation, departures.get(reservation.uid));
    departures.delete(reservation.uid);
    return withFleet(vacancy, reservation.owner);
  });
  const unselected: Departure[] = [];
  for (const departure of departures.values()) {
    if (!budgets.some(({ spec }) => matches(spec.selector, departure.labels))) unselected.push(departure);
    else vacancies.push(withFleet(fromDeparture(departure), departure.owner));
  }
  vacancies.sort(
    ({ vacancy: left }, { vacancy: right }) => left.leftAt - right.leftAt || (left.order ?? 0) - (right.order ?? 0),
  );

  const meter = new Meter();
  const fresh: Scope[] = [];
  const scopes = budgets.map((budget) => {
    const earlier = untouched?.get(budget.uid);
    if (earlier?.census.budget === budget && !isInvolved(earlier, vacancies, ledger)) {
      meter.add(earlier.meter.counted, earlier.meter.partitions);
      return earlier;
    }
    const scope = scopeOf(budget, topology, fleets, vacancies, memories?.get(budget.uid), meter);
    fresh.push(scope);
    return scope;
  });
  if (fleets.scaled.length > MOST_POLLED_OWNERS)
    throw new LimitError(MOST_POLLED_OWNERS, 'custom owners of budgeted pods');
  const stemOf = (name: string): string => name.slice(0, name.lastIndexOf('-') + 1);
  let orphans: Set<string> | undefined;
  const evidence: Evidence = {
    podsVersion: topology.pods.version,
    budgetsVersion: view.budgets.version,
    scopes: fresh,
    isAvailable: (pod) => isAvailable(topology, pod),
    podNamed: (name) => topology.pods.get(namespace, name),
    hasOrphansLike: (name) =>
      (orphans ??= new Set(
        fleets
          .of(undefined)
          .pods.filter((pod) => !isLeaving(pod))
          .map((pod) => stemOf(pod.name)),
      )).has(stemOf(name)),
  };

  const entries = vacancies.map((each) => ({ phase: phaseOf(each.vacancy, each.fleet, evidence), ...each }));
  for (const scope of fresh) {
    count(scope, entries, evidence);
    noteSettling(scope.census, ledger);
    scope.census.complete();
  }
  const censuses = scopes.map(({ census }) => census);
  return { ledger, scopes, censuses, entries, fleets, unselected, podsVersion: evidence.podsVersion };
}

/** What the next snapshot of the namespace needs of this one. */
export function memoriesOf({ scopes }: Snapshot): Memories {
  return new Map(scopes.map(({ census, memory }) => [census.budget.uid, memory]));
}

/** The ledger's openings, without those that have ended. A view that is behind the ledger cannot tell. */
export function lastingOpenings(snapshot: Snapshot): LedgerSpec['openings'] {
  const { openings, settledVersion = '' } = snapshot.ledger.spec;
  if (!isAtLeast(snapshot.podsVersion, settledVersion)) return openings;
  const lasting = openings?.filter((opening) => openingOf(snapshot, opening));
  return lasting?.length ? lasting : undefined;
}

/** The ledger without its settled reservations, and without the others given. */
export function pruned(snapshot: Snapshot, voided: ReadonlySet<Reservation> = new Set()): LedgerSpec {
  const { ledger, entries } = snapshot;
  const settled = entries.filter(({ phase, vacancy }) => phase === 'settled' && vacancy.reservation);
  const dropped = new Set([...voided, ...settled.map(({ vacancy }) => vacancy.reservation)]);
  // A replacement may be in another zone, which changes what a percentage comes to. Other replicas must see it first.
  const seen = [...new Set(settled.map(({ fleet }) => fleet))].flatMap(({ pods }) => pods);
  const settledVersion = newest([ledger.spec.settledVersion ?? '', ...seen.map((pod) => pod.resourceVersion)]);
  return {
    ...ledger.spec,
    reservations: ledger.spec.reservations.filter((reservation) => !dropped.has(reservation)),
    openings: lastingOpenings(snapshot),
    ...(dropped.size > 0 && { releases: (ledger.spec.releases ?? 0) + 1 }),
    ...(settledVersion && { settledVersion }),
  };
}
