import type { BudgetState, Gatekeepers } from '../budget/index.js';
import { ignoring, type KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/identity.js';
import { DEFAULT_NAMESPACE, OBJECT_NAME } from '../kube/names.js';
import { MUTATING_WEBHOOKS, NAMESPACES, pathOf, VALIDATING_WEBHOOKS } from '../kube/resources.js';
import {
  evictionWebhooks,
  trimWebhookConfiguration,
  type WebhookConfiguration,
  type WebhookEntry,
} from '../kube/webhook-configuration.js';
import { failsToAnswer, livenessByLease, notRunning, type Liveness } from './liveness.js';

const MOST_NAMESPACES_TRIED = 5;

/** The validating ones, and then the mutating. */
async function readConfigurations(client: KubeClient): Promise<WebhookConfiguration[][] | undefined> {
  const lists = [VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS].map((resource) => client.list<KubeObject>(pathOf(resource)));
  return (await Promise.all(lists).catch(ignoring(403)))?.map((list) => list.map(trimWebhookConfiguration));
}

/** Who is asked about evictions. Users who may not read this get the usual case and a note. */
export class AdmissionSetup {
  readonly notes: string[] = [];

  private constructor(
    private readonly client: KubeClient,
    private readonly configurations: WebhookConfiguration[] | undefined,
    private readonly isUnhooked: boolean,
  ) {}

  static async read(client: KubeClient): Promise<AdmissionSetup> {
    const lists = await readConfigurations(client);
    const setup = new AdmissionSetup(
      client,
      lists?.flat(),
      lists?.[0]?.every(({ name }) => name !== OBJECT_NAME) ?? false,
    );
    if (!setup.configurations)
      setup.notes.push('You may not read webhook configurations, so other webhooks are not shown.');
    return setup;
  }

  /** `namespaces` are those that the caller is about to speak of. */
  async liveness(namespaces: Iterable<string>): Promise<Liveness> {
    if (this.isUnhooked) return notRunning('its ValidatingWebhookConfiguration is gone');
    const byLease = await livenessByLease(this.client, this.ownNamespace());
    if (byLease.state === 'notRunning') return byLease;
    for (const namespace of [...namespaces].slice(0, MOST_NAMESPACES_TRIED)) {
      if (!(await this.gatekeepersOf(namespace)).failsClosed) continue;
      return (await failsToAnswer(this.client, namespace)) ? notRunning('the API server cannot reach it') : byLease;
    }
    return byLease;
  }

  async gatekeepersOf(namespace: string): Promise<Gatekeepers> {
    if (!this.configurations) return { isEnforced: true, otherWebhooks: [] };
    const found = await this.client.find<KubeObject>(pathOf(NAMESPACES, '', namespace)).catch(ignoring(403));
    const labels = found?.metadata?.labels ?? { 'kubernetes.io/metadata.name': namespace };
    const asked = (isOurs: boolean): WebhookEntry[] =>
      (this.configurations ?? [])
        .filter(({ name }) => (name === OBJECT_NAME) === isOurs)
        .flatMap(({ webhooks }) => evictionWebhooks(webhooks, labels));
    return {
      isEnforced: asked(true).length > 0,
      failsClosed: asked(true).some(({ failsClosed }) => failsClosed),
      otherWebhooks: asked(false).map(({ name }) => name),
    };
  }

  /** The chart's first requirement in each eviction entry leaves out the namespace that it is installed in. */
  private ownNamespace(): string {
    const ours = this.configurations?.filter(({ name }) => name === OBJECT_NAME).flatMap(({ webhooks }) => webhooks);
    const entry = ours?.find(({ seesEvictions }) => seesEvictions);
    return entry?.namespaceSelector.matchExpressions?.[0]?.values?.[0] ?? DEFAULT_NAMESPACE;
  }
}

const LIVENESS_MS = 5000;

/** Asks after the server now and then. */
export class ServerWatch {
  liveness: Liveness = { state: 'running' };
  private askedAt = -Infinity;

  constructor(
    private readonly client: KubeClient,
    private readonly state: BudgetState,
  ) {}

  /** While the API server is away, the last answer stands. */
  async refresh(): Promise<void> {
    const { clock, budgets } = this.state;
    if (clock.now() - this.askedAt < LIVENESS_MS) return;
    this.askedAt = clock.now();
    const asked = AdmissionSetup.read(this.client).then((setup) => setup.liveness(budgets.namespaces()));
    const liveness = await asked.catch(() => this.liveness);
    // A Lease that has grown older is no news.
    if (liveness.state !== this.liveness.state) this.liveness = liveness;
  }
}
