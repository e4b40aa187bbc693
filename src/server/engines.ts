import { isDeepStrictEqual } from 'node:util';
import { tryLater } from '../budget/webhook.js';
import type { Outcome, Webhook } from '../kube/admission.js';
import type { Connection } from '../kube/list-watch.js';
import type { WebhookName } from '../runtime/feature.js';
import { Engine, switchesOf, type Shared } from './engine.js';
import { REACHED } from './self-test.js';

function always(outcome: Outcome): Webhook {
  return { review: () => outcome, fallback: () => outcome };
}

const STARTING = always(tryLater('Starting', 'Zonewarden is still reading the budgets, so this eviction must wait'));
const NOT_RUNNING = always({ verdict: 'allowed', reason: 'NotRunning' });
const SELF_TEST = always(REACHED);

/** The engine that answers, and its successor while that fills its caches. */
export class Engines {
  active?: Engine;
  private newest: Engine;

  constructor(
    private readonly connection: Connection,
    private readonly shared: Shared,
  ) {
    this.newest = this.launch();
  }

  followSettings(): void {
    if (isDeepStrictEqual(this.newest.switches, switchesOf(this.shared.settings()))) return;
    if (this.newest !== this.active) this.newest.stop();
    this.newest = this.launch();
  }

  webhook(name: WebhookName): Webhook {
    if (name === 'selfTest') return SELF_TEST;
    const webhook = this.active?.webhook(name);
    if (webhook) return webhook;
    return name === 'eviction' && this.newest.switches.budgets ? STARTING : NOT_RUNNING;
  }

  /** A stale view is no obstacle: it refuses with 429, where an unreachable webhook would abort drains. */
  obstacles(): string[] {
    return this.active ? [] : [`caches are still filling: ${this.newest.watches.unsynced().join(', ')}`];
  }

  private launch(): Engine {
    const engine = new Engine(this.connection, this.shared);
    void engine.start().then((hasStarted) => {
      if (!hasStarted) return;
      this.active?.stop();
      this.active = engine;
      this.connection.log.info(engine.switches, 'caches are full');
    });
    return engine;
  }
}
