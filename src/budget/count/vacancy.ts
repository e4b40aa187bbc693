import type { Departure } from '../../topology/departures.js';
import type { Placed, Zone } from '../../topology/zone.js';
import type { Reservation } from '../ledger.js';
import type { Loss } from './census.js';

/** A pod that is leaving or gone, known from the ledger or from this replica's own memory. */
export interface Vacancy
  extends Omit<Placed, 'labels'>, Pick<Departure, 'name' | 'uid' | 'labels' | 'hadBeenReady' | 'leftAt' | 'last'> {
  controllerUid: string | undefined;
  /** When this process learnt that the pod had left, if it has. */
  order?: number;
  reservation?: Reservation;
}

export function fromDeparture(departure: Departure): Vacancy {
  return { controllerUid: departure.owner?.uid, ...departure };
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

/** Whether an eviction that we approved took the pod while it was available. */
export function isByEviction({ reservation }: Vacancy): boolean {
  return reservation !== undefined && !reservation.wasUnavailable;
}

export function lossOf(vacancy: Vacancy): Loss {
  return { pod: vacancy.name, cause: 'Replacing', since: vacancy.leftAt, isByEviction: isByEviction(vacancy) };
}

/** The vacancy of an interchangeable pod that had been Ready, until a replacement has been. */
export interface OpenVacancy extends Vacancy {
  zone: Zone;
  /** The UID of the pod that is starting in its stead. */
  replacement?: string;
  /** We cannot tell whether this pod or the one with this UID was replaced, so this stays open as long as that one. */
  waitsFor?: string;
  /** It may have been filled before this process started, so it explains no shortfall. */
  mayBeFilled?: boolean;
  /** No process saw whether its pod was lost, rolled or scaled away. It stays open while another such is a loss. */
  leftUnseen?: boolean;
  /** If nobody saw its pod leave: the UIDs of pods that are known to replace others. */
  unrelated?: ReadonlySet<string | undefined>;
  /** A rollout took its pod, so any new pod may fill it, in any zone. */
  isRolled?: boolean;
  /** Only a smaller count of wanted pods says that it is not needed, and that count may be out of date. */
  isUnconfirmed?: boolean;
}

/** What one budget remembers of one owner's interchangeable pods, from each snapshot to the next. */
export interface OwnerMemory {
  open: OpenVacancy[];
  /** Pods that were already missing or starting when counting began. */
  unexplained: { pods: string[]; missing: number };
  /** The topology's `order` up to which every change is in. */
  order: number;
  /** The UIDs of pods whose vacancies were filled of late, since their reservations may arrive later, or linger. */
  filled: string[];
  /** The names of a rollout's spares that have failed. Until one is Ready again, it is as if it never had been. */
  failedSpares?: ReadonlySet<string>;
  /** How many pods each zone had before the rollout that is under way. */
  beforeRollout: ReadonlyMap<Zone, number>;
  /** In the first count: the UIDs of the replacements that had no node when the roster was stored. */
  unscheduled?: ReadonlySet<string | undefined>;
  /** Whether a custom owner's scale counts only the selected pods, once that is known, and what it last wanted. */
  membership?: { isSelectedOnly?: boolean; wanted: number };
}
