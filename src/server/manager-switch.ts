import { isDeepStrictEqual } from 'node:util';
import { STARTING } from '../budget/admission/webhook.js';
import type { Outcome, Webhook } from '../feature/admission.js';
import type { WebhookName } from '../feature/feature.js';
import type { Connection } from '../kube/informer.js';
import { switchesOf } from './features.js';
import { Manager, type Shared } from './manager.js';
import { REACHED } from './self-test.js';

function always(outcome: Outcome): Webhook {
  return { review: () => outcome, fallback: () => outcome };
}

const NOT_RUNNING = always({ verdict: 'allowed', reason: 'NotRunning' });
const SELF_TEST = always(REACHED);

/** The manager that answers, and its successor while that fills its caches. */
export class ManagerSwitch {
  active?: Manager;
  private newest: Manager;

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
    return name === 'eviction' && this.newest.switches.budgets ? always(STARTING) : NOT_RUNNING;
  }

  /** A stale view is no obstacle: it refuses with 429, where an unreachable webhook would abort drains. */
  obstacles(): string[] {
    return this.active ? [] : [`caches are still filling: ${this.newest.awaited().join(', ')}`];
  }

  notes(): string[] {
    const stale = [...(this.active?.staleFeatures() ?? [])];
    return stale.map(([feature, watches]) => `${feature} has a stale view of ${watches.join(', ')}`);
  }

  private launch(): Manager {
    const manager = new Manager(this.connection, this.shared);
    void manager.start().then((hasStarted) => {
      if (!hasStarted) return;
      this.active?.stop();
      this.active = manager;
      this.connection.log.info(manager.switches, 'caches are full');
    });
    return manager;
  }
}
