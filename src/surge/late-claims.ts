import type { FeatureContext } from '../feature/feature.js';
import { DEPLOYMENTS, pathOf } from '../kube/resources.js';
import { Passes } from '../runtime/concurrency.js';
import { entryOf } from '../runtime/maps.js';
import { describeVerdict, judge } from './judge.js';
import type { SurgeSettings } from './settings.js';
import { claimsNamedBy } from './storage.js';
import { referenceTo, subjectOf, type RawSubject } from './subject.js';
import type { CachedView } from './view.js';

// An older claim is new only to this process.
const RECENT_MS = 60_000;

/** Says so when a claim that arrives, or is bound, after its Deployment turns out to hang it. No webhook sees that. */
export class LateClaims {
  private readonly arrived = new Map<string, Set<string>>();
  private readonly passes: Passes;

  constructor(
    private readonly context: FeatureContext<SurgeSettings>,
    private readonly view: CachedView,
  ) {
    const { clock } = context.connection;
    this.passes = new Passes(clock);
    view.claims.onChange((previous, next) => {
      if (!next?.accessModes.some((mode) => mode.startsWith('ReadWriteOnce'))) return;
      const isNews = previous ? previous.volumeName !== next.volumeName : clock.wallTime() - next.createdAt < RECENT_MS;
      if (isNews) entryOf(this.arrived, next.namespace, () => new Set()).add(next.name);
    });
  }

  run(): Promise<void> {
    return this.passes.over(this.arrived.keys(), (namespace) => this.report(namespace));
  }

  standBy(): void {
    this.arrived.clear();
  }

  private async report(namespace: string): Promise<void> {
    const { connection, events, settings } = this.context;
    const claims = this.arrived.get(namespace);
    this.arrived.delete(namespace);
    await connection.client.each<RawSubject>(pathOf(DEPLOYMENTS, namespace), {}, (raw) => {
      const subject = subjectOf('Deployment', raw);
      if (!claimsNamedBy(subject).some(({ name }) => claims?.has(name))) return;
      for (const verdict of judge({ subject, view: this.view, policy: settings() })) {
        if (verdict.rule !== 'rwo-volume-surge' || !verdict.hangs || verdict.result === 'waived') continue;
        const message = describeVerdict({ ...verdict, note: 'the claim came later', waysOut: undefined });
        events.record({
          about: referenceTo(subject),
          type: 'Warning',
          reason: 'SurgeWarning',
          topic: 'late claim',
          message,
        });
      }
    });
  }
}
