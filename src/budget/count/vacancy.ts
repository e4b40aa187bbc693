import type { Departure } from '../../topology/departures.js';
import type { Placed } from '../../topology/zone.js';
import type { Reservation } from '../ledger.js';
import type { Loss } from './census.js';

/** The place of a pod that is leaving or gone, known from the ledger or from this replica's own memory. */
export interface Vacancy
  extends Omit<Placed, 'labels'>, Pick<Departure, 'name' | 'uid' | 'labels' | 'hadBeenReady' | 'leftAt' | 'last'> {
  controllerUid: string | undefined;
  /** When this process learnt that the pod had left, if it has. */
  order?: number;
  reservation?: Reservation;
}

export function fromDeparture(departure: Departure): Vacancy {
  return { ...departure, controllerUid: departure.owner?.uid };
}

/** `seen` is the same pod's departure, which knows if the pod turned Ready after the approval. */
export function fromReservation(reservation: Reservation, seen: Departure | undefined): Vacancy {
  const { name, uid, labels, zones } = reservation;
  return {
    name,
    uid,
    labels,
    zones,
    node: reservation.node ?? seen?.node,
    hadBeenReady: reservation.hadBeenReady || (seen?.hadBeenReady ?? false),
    leftAt: Date.parse(reservation.approvedAt) || 0,
    controllerUid: reservation.controllerUid ?? reservation.owner?.uid,
    last: seen?.last,
    order: seen?.order,
    reservation,
  };
}

/** Whether an eviction that we approved took an available pod from this place. */
export function isByEviction({ reservation }: Vacancy): boolean {
  return reservation !== undefined && !reservation.wasUnavailable;
}

export function lossOf(vacancy: Vacancy): Loss {
  return { pod: vacancy.name, cause: 'Replacing', since: vacancy.leftAt, isByEviction: isByEviction(vacancy) };
}
