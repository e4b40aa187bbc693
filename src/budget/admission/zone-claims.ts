// `sameZone` spans ledgers, so it has a conditional write of its own: the claim in the policy's status.
//
// An approval claims its zone, goes into its ledger, and confirms the claim before it is answered. Another zone takes
// the claim only after reading the ledgers that it names. So either that read sees the approval, or one of the two
// writes fails.
import type { Clock } from '../../runtime/clock.js';
import { KeyedLimit } from '../../runtime/concurrency.js';
import { entryOf } from '../../runtime/maps.js';
import type { Zone } from '../../topology/zone.js';
import type { ZoneClaim, ZonePolicy } from '../zone-policy.js';

export interface ClaimApi {
  read(name: string): Promise<ZonePolicy | undefined>;
  /** Gives nothing if the policy has changed since it was read. */
  write(policy: ZonePolicy, claim: ZoneClaim): Promise<ZonePolicy | undefined>;
  /** A zone other than this one that those namespaces have lost, by their ledgers as they are now. */
  otherZoneLost(policy: ZonePolicy, namespaces: readonly string[], zone: Zone): Promise<Zone | undefined>;
  newId(): string;
}

export interface Step {
  kind: 'claim' | 'confirm';
  zone: Zone;
  namespace: string;
  deadline: number;
}

/** `done` has the number of the last write of each kind of step. */
type Known = { seen?: { id: string; at: number }; done: Map<string, number> };

// Taking a claim from an approval on its way is safe, but leaves its reservation to lapse.
const PENDING_MS = 3000;

export class ZoneClaims {
  private readonly queue = new KeyedLimit(1);
  /** By the policy's UID. */
  private readonly known = new Map<string, Known>();
  private writes = 0;

  constructor(
    private readonly api: ClaimApi,
    private readonly clock: Clock,
  ) {}

  forget({ uid }: ZonePolicy): void {
    this.known.delete(uid);
  }

  /** A claim's age counts from when this replica first saw it. */
  note({ uid, status: { claim } = {} }: ZonePolicy): Known {
    const known = entryOf(this.known, uid, (): Known => ({ done: new Map() }));
    if (claim && known.seen?.id !== claim.id) known.seen = { id: claim.id, at: this.clock.now() };
    return known;
  }

  /** Gives the zone that holds the claim instead, if any. */
  take(policy: ZonePolicy, step: Step): Promise<Zone | undefined> {
    const askedAfter = this.writes;
    const known = this.note({ ...policy, status: undefined });
    const key = JSON.stringify([step.kind, step.zone, step.namespace]);
    return this.queue.run(policy.uid, async () => {
      // A write that began after we asked has done it for us.
      if ((known.done.get(key) ?? 0) > askedAfter) return undefined;
      while (this.clock.now() < step.deadline) {
        const live = await this.api.read(policy.name);
        if (!live) return undefined;
        const { claim } = live.status ?? {};
        this.note(live);
        if (claim && claim.zone !== step.zone) {
          const isYoung = claim.isPending && this.clock.now() - (known.seen?.at ?? 0) < PENDING_MS;
          if (step.kind === 'confirm' || isYoung) return claim.zone;
          const other = await this.api.otherZoneLost(live, claim.namespaces, step.zone);
          if (other !== undefined) return other;
        }
        const number = ++this.writes;
        const namespaces = new Set(claim?.zone === step.zone ? claim.namespaces : []);
        if (step.kind === 'confirm') namespaces.add(step.namespace);
        const next = {
          zone: step.zone,
          id: this.api.newId(),
          isPending: step.kind === 'claim',
          namespaces: [...namespaces],
        };
        if (await this.api.write(live, next)) return void known.done.set(key, number);
      }
      throw new Error(`policy ${policy.name} could not be written in time`);
    });
  }
}
