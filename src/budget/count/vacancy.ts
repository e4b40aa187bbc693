import type { Departure } from '../../topology/departures.js';
import type { Placed } from '../../topology/zone.js';
import type { Reservation } from '../ledger.js';

/** The place of a pod that is leaving or gone, known from the ledger or from this replica's own memory. */
export interface Vacancy extends Placed, Pick<Departure, 'name' | 'uid' | 'labels' | 'hadBeenReady' | 'leftAt'> {
  controllerUid: string | undefined;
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
    controllerUid: reservation.controllerUid,
    reservation,
  };
}
