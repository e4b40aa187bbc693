import type { Collection } from '../../kube/collection.js';
import { newest } from '../../kube/identity.js';
import { matches } from '../../kube/selector.js';
import { entryOf } from '../../runtime/maps.js';
import { naturally } from '../../runtime/text.js';
import { isAvailable } from '../../topology/availability.js';
import type { Departure } from '../../topology/departures.js';
import { Fleets, type InterchangeableFleet, type ScaleSource } from '../../topology/fleet.js';
import type { Topology } from '../../topology/topology.js';
import type { Ledger, LedgerSpec, Reservation } from '../ledger.js';
import type { Budget } from '../schema.js';
import { Census } from './census.js';
import { count, type Entry } from './count.js';
import { InterchangeablePods } from './interchangeable-pods.js';
import { scopeOf } from './scope.js';
import { noteSettling } from './settling.js';
import { phaseOf, type Evidence } from './vacancy-phase.js';
import { fromDeparture, fromReservation } from './vacancy.js';

/** All that a verdict may rest on, besides the ledger. */
export interface View {
  topology: Topology;
  budgets: Collection<Budget>;
  scales: ScaleSource;
  /** Taints of nodes that are going away in any case. */
  passTaints?: () => readonly string[];
}

/** One namespace at one moment: each budget's census, and where each reservation and departure stands. */
export interface Snapshot {
  ledger: Ledger;
  censuses: Census[];
  entries: Entry[];
  fleets: Fleets;
  /** Departures that no budget selects. */
  unselected: Departure[];
}

export function budgetsIn(view: View, namespace: string): Budget[] {
  return [...view.budgets.in(namespace).values()].sort((left, right) => naturally(left.name, right.name));
}

export function takeSnapshot(view: View, ledger: Ledger, budgets = budgetsIn(view, ledger.namespace)): Snapshot {
  const { topology } = view;
  const { namespace } = ledger;
  const fleets = new Fleets(topology, view.scales, namespace);

  const departures = new Map([...topology.departures.in(namespace)].map((departure) => [departure.uid, departure]));
  const places = ledger.spec.reservations.map((reservation) => {
    const vacancy = fromReservation(reservation, departures.get(reservation.uid));
    departures.delete(reservation.uid);
    return { vacancy, fleet: fleets.of(reservation.owner) };
  });
  const unselected: Departure[] = [];
  for (const departure of departures.values()) {
    if (!budgets.some(({ spec }) => matches(spec.selector, departure.labels))) unselected.push(departure);
    else places.push({ vacancy: fromDeparture(departure), fleet: fleets.of(departure.owner) });
  }
  places.sort((left, right) => left.vacancy.leftAt - right.vacancy.leftAt);

  const scopes = budgets.map((budget) => {
    const selected = places.filter(({ vacancy }) => matches(budget.spec.selector, vacancy.labels));
    const formerFleets = selected.map(({ fleet }) => fleet);
    return scopeOf(budget, topology, fleets, formerFleets);
  });
  const groups = new Map<InterchangeableFleet, InterchangeablePods>();
  const evidence: Evidence = {
    podsVersion: topology.pods.version,
    budgetsVersion: view.budgets.version,
    scopes,
    isAvailable: (pod) => isAvailable(topology, pod),
    podNamed: (name) => topology.pods.get(namespace, name),
    podsOf: (fleet) =>
      entryOf(
        groups,
        fleet,
        () => new InterchangeablePods(fleet.owner.name, fleet.pods, fleet.wanted, fleet.replicaSets),
      ),
  };

  const entries = places.map((place) => ({ ...place, phase: phaseOf(place.vacancy, place.fleet, evidence) }));
  const censuses = scopes.map((scope) => {
    const census = new Census(scope.budget, topology);
    count(census, scope, entries, evidence);
    noteSettling(census, ledger);
    return census;
  });
  return { ledger, censuses, entries, fleets, unselected };
}

/** The ledger without its settled reservations, and without the others given. */
export function pruned({ ledger, entries }: Snapshot, released: ReadonlySet<Reservation> = new Set()): LedgerSpec {
  const settled = entries.filter(({ phase, vacancy }) => phase === 'settled' && vacancy.reservation);
  const dropped = new Set([...released, ...settled.map(({ vacancy }) => vacancy.reservation)]);
  // A replacement may be in another zone, which changes what a percentage comes to. Other replicas must see it first.
  const seen = [...new Set(settled.map(({ fleet }) => fleet))].flatMap(({ pods }) => pods);
  const settledVersion = newest([ledger.spec.settledVersion ?? '', ...seen.map((pod) => pod.resourceVersion)]);
  return {
    ...ledger.spec,
    reservations: ledger.spec.reservations.filter((reservation) => !dropped.has(reservation)),
    ...(dropped.size > 0 && { releases: (ledger.spec.releases ?? 0) + 1 }),
    ...(settledVersion && { settledVersion }),
  };
}
