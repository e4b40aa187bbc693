import type { Histogram } from 'prom-client';
import type { EventRecorder } from '../../kube/events.js';
import { entryOf } from '../../runtime/maps.js';
import type { Metrics } from '../../runtime/metrics.js';
import type { Reservation } from '../ledger.js';
import { describeOpening } from '../report/history.js';
import { referenceTo, type Budget, type BudgetStatus } from '../schema.js';
import type { BudgetState } from '../state/state.js';

// A reservation may settle before a status is written, or while no replica leads.
const REMEMBER_MS = 60_000;

/** Remembers the approvals that a budget's history is made from, and tells of each opening and recovery. */
export class HistoryRecorder {
  /** By namespace, and then by the pod's UID. */
  private readonly heard = new Map<string, Map<string, { reservation: Reservation; at: number }>>();
  private readonly recoveries: Histogram;

  constructor(
    private readonly state: BudgetState,
    private readonly events: EventRecorder,
    metrics: Metrics,
  ) {
    const help = "Time from a zone's last eviction until its pods were back and its checks passed.";
    const buckets = [5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200];
    this.recoveries = metrics.histogram('zonewarden_zone_recovery_seconds', help, buckets, 'namespace');
    state.ledgers.onApproval((namespace, reservation) => {
      entryOf(this.heard, namespace, () => new Map()).set(reservation.uid, { reservation, at: state.clock.now() });
    });
    state.topology.namespaces.onChange((previous, next) => {
      if (previous && !next) this.recoveries.remove({ namespace: previous.name });
    });
  }

  /** Oldest first. */
  approvalsIn(namespace: string): Reservation[] {
    return [...(this.heard.get(namespace)?.values() ?? [])].map(({ reservation }) => reservation);
  }

  forgetOld(): void {
    for (const [namespace, approvals] of this.heard) {
      const reserved = new Set(this.state.ledgers.of(namespace).spec.reservations.map(({ uid }) => uid));
      for (const [uid, approval] of approvals) {
        if (reserved.has(uid)) approval.at = this.state.clock.now();
        else if (this.state.clock.now() - approval.at > REMEMBER_MS) approvals.delete(uid);
      }
      if (approvals.size === 0) this.heard.delete(namespace);
    }
  }

  /** Call it once the status is stored, so that a conflict tells nothing twice. */
  announce(budget: Budget, { history = [] }: BudgetStatus): void {
    for (const opening of history) {
      const { zone, openedAt, lastEvictedAt, recoveredAt } = opening;
      const before = budget.status?.history?.findLast((each) => each.zone === zone && each.openedAt === openedAt);
      const common = { about: referenceTo(budget), type: 'Normal', topic: `${zone} ${openedAt}` } as const;
      const tell = (reason: string, message: string): void => this.events.record({ ...common, reason, message });
      if (!before)
        tell('ZoneOpened', `zone ${zone} opened for evictions by ${opening.requestedBy[0] ?? 'an unknown user'}`);
      if (
        !recoveredAt ||
        budget.status?.history?.some((each) => each.zone === zone && each.recoveredAt === recoveredAt)
      )
        continue;
      tell('ZoneRecovered', `zone ${zone}: ${describeOpening(opening)}`);
      this.recoveries.observe(
        { namespace: budget.namespace },
        (Date.parse(recoveredAt) - Date.parse(lastEvictedAt)) / 1000,
      );
    }
  }
}
