// What is really lost, worked out from the history alone. It shares no code with the server.

export interface SeenPod {
  name: string;
  uid: string;
  controller: string;
  zone?: string;
  isReady: boolean;
  isLeaving: boolean;
}

export interface Truth {
  /** Zones that are certainly short, with how many pods. */
  lost: Map<string, number>;
  /** Zones that may be. */
  doubtful: Set<string>;
  /** How many more pods are certainly lost among those. */
  lostAmongThem: number;
  /** The most that can be. */
  mostAmongThem: number;
}

function tally(zones: string[]) {
  return new Map(zones.map((zone) => [zone, zones.filter((other) => other === zone).length]));
}

/** Pod `n` belongs to one zone, and is lost whenever it is wanted, has served and is not Ready. */
export class NamedOracle {
  private readonly served = new Set<number>();

  constructor(private readonly zoneOf: (ordinal: number) => string) {}

  observe(pods: SeenPod[], wanted: number): Truth {
    const up = new Set(
      pods.filter((pod) => pod.isReady && !pod.isLeaving).map(({ name }) => Number(name.split('-')[1])),
    );
    for (const ordinal of up) this.served.add(ordinal);
    for (const ordinal of this.served) if (ordinal >= wanted) this.served.delete(ordinal);
    const down = [...Array(wanted).keys()].filter((ordinal) => !up.has(ordinal));
    const lost = down.filter((ordinal) => this.served.has(ordinal)).map(this.zoneOf);
    // A new member is not interchangeable, so it may count.
    const doubtful = down.filter((ordinal) => !this.served.has(ordinal)).map(this.zoneOf);
    return { lost: tally(lost), doubtful: new Set(doubtful), lostAmongThem: 0, mostAmongThem: doubtful.length };
  }

  zoneFor({ name }: SeenPod) {
    return this.zoneOf(Number(name.split('-')[1]));
  }
}

/** Steps come one at a time, so the pod that a controller creates in answer to a departure is known to be its heir. */
export class InterchangeableOracle {
  private served = new Map<string, SeenPod>();
  private readonly seen = new Set<string>();
  private debts: { zone: string; controller: string; heir?: string }[] = [];
  /** The zones that pods have left since all was last well, for the debts that have no heir. */
  private readonly left = new Set<string>();
  /** Those that were down while every wanted pod was accounted for without them. */
  private spares = new Set<string>();
  private places = 0;
  private hasLooseDebts = false;

  /** `taken` are the UIDs of the pods that this step took away. Any others were taken by their controller. */
  observe(pods: SeenPod[], wanted: number, taken: string[]): Truth {
    const live = new Map(pods.filter(({ isLeaving }) => !isLeaving).map((pod) => [pod.uid, pod]));
    const born = [...live.values()].filter(({ uid }) => !this.seen.has(uid));
    for (const { uid } of born) this.seen.add(uid);
    for (const { uid, zone, controller } of this.served.values()) {
      if (live.has(uid)) continue;
      this.left.add(zone);
      if (taken.includes(uid)) this.debts.push({ zone, controller });
      else this.hasLooseDebts = true;
    }
    this.served = new Map([...live].filter(([uid, { isReady }]) => isReady || this.served.has(uid)));
    this.debts = this.debts.filter((debt) => {
      if (this.served.has(debt.heir)) return false;
      if (live.has(debt.heir)) return true;
      // If a controller has deleted the heir, the pods that it makes next are a rollout's.
      const index = debt.heir ? -1 : born.findIndex(({ controller }) => controller === debt.controller);
      debt.heir = index < 0 ? undefined : born.splice(index, 1)[0].uid;
      this.hasLooseDebts ||= !debt.heir;
      return debt.heir;
    });

    const accounted = this.served.size + this.debts.length;
    this.places = Math.min(wanted, Math.max(this.places, accounted));
    this.hasLooseDebts &&= accounted < wanted;
    const isWhole =
      this.served.size >= wanted && new Set([...live.values()].map(({ controller }) => controller)).size <= 1;
    if (isWhole) this.left.clear();
    const fallen = [...this.served.values()].filter(({ isReady }) => !isReady);
    // In a rollout with pods to spare, those that fell may be the spares.
    const isRolling = new Set([...live.values()].map(({ controller }) => controller)).size > 1;
    // A later scale-up takes nothing from any zone, so it makes no loss of them.
    const isSpare = ({ uid }: SeenPod) => (isRolling && accounted > wanted) || this.spares.has(uid);
    const spares = fallen.filter(isSpare);
    if (isRolling && accounted - fallen.length >= wanted) this.spares = new Set(fallen.map(({ uid }) => uid));
    else this.spares = new Set(fallen.map(({ uid }) => uid).filter((uid) => this.spares.has(uid)));
    return {
      lost: tally([...fallen.filter((pod) => !isSpare(pod)), ...this.debts].map(({ zone }) => zone)),
      doubtful: new Set([...(this.hasLooseDebts ? this.left : []), ...spares.map(({ zone }) => zone)]),
      lostAmongThem: this.hasLooseDebts ? Math.max(0, this.places - accounted) : 0,
      mostAmongThem: (this.hasLooseDebts ? wanted - accounted : 0) + spares.length,
    };
  }

  /** Where a pod must land for the history to stay unambiguous, if anywhere. */
  zoneFor({ uid }: SeenPod) {
    const isOnlyDebt = this.debts.length === 1 && !this.hasLooseDebts;
    return isOnlyDebt ? undefined : this.debts.find(({ heir }) => heir === uid)?.zone;
  }

  owes(uid?: string) {
    return this.debts.some(({ heir }) => uid === undefined || heir === uid);
  }
}

/** Whether the eviction of this many more Ready pods of the zone certainly breaks the rule. */
export function breaksRule({ lost, doubtful, lostAmongThem }: Truth, zone: string, count: number, limit: number) {
  if ([...lost.keys()].some((other) => other !== zone)) return true;
  if (lostAmongThem > 0 && !doubtful.has(zone)) return true;
  return (lost.get(zone) ?? 0) + lostAmongThem + count > limit;
}

/** Whether nothing can excuse refusing a Ready pod of the zone. */
export function mustBeOpen({ lost, doubtful, mostAmongThem }: Truth, zone: string, limit: number) {
  return (
    [...lost.keys(), ...doubtful].every((other) => other === zone) && (lost.get(zone) ?? 0) + mostAmongThem < limit
  );
}
