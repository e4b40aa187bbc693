const MINUTE_MS = 60_000;
// At most ten seconds' worth goes at once, so that a crowd neither hits a node together nor uses up the whole minute.
const BURSTS_PER_MINUTE = 6;

/** A limit on how often something is done, which holds for every span of a minute. Times are monotonic. */
export class RateLimiter {
  private times: number[] = [];

  spend(at: number): void {
    const latest = Math.max(at, this.times.at(-1) ?? at);
    this.times = [...this.times.filter((time) => time > latest - MINUTE_MS), at].sort((left, right) => left - right);
  }

  /** The earliest time for the next one. */
  nextAt(perMinute: number): number {
    if (perMinute <= 0) return Infinity;
    const most = Math.max(1, Math.floor(perMinute));
    const burst = Math.ceil(most / BURSTS_PER_MINUTE);
    let next = (this.times.at(-most) ?? -Infinity) + MINUTE_MS;
    for (let back = burst; back <= Math.min(most, this.times.length); back++) {
      next = Math.max(next, (this.times.at(-back) ?? 0) + ((back - burst + 1) * MINUTE_MS) / perMinute);
    }
    return next;
  }
}
