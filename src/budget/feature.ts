import { onEveryReplica, onLeader } from '../feature/controller.js';
import type { Feature, FeatureContext } from '../feature/feature.js';
import { Approver } from './admission/approver.js';
import { DeleteWebhook } from './admission/delete-webhook.js';
import { SameZoneGate } from './admission/same-zone-gate.js';
import { EvictionWebhook } from './admission/webhook.js';
import { BackstopController } from './backstop/controller.js';
import { Releaser } from './backstop/releaser.js';
import { UnusedReleases } from './backstop/take-back.js';
import { Sampler } from './checks/sampler.js';
import { FailClosedController } from './controllers/fail-closed-controller.js';
import { HistoryRecorder } from './controllers/history-recorder.js';
import { LedgerController } from './controllers/ledger-controller.js';
import { LedgerProbe } from './controllers/ledger-probe.js';
import { writePolicyStatuses } from './controllers/policy-controller.js';
import { RosterController } from './controllers/roster-controller.js';
import { StatusController } from './controllers/status-controller.js';
import { registerBudgetMetrics } from './report/metrics.js';
import type { BudgetSettings, ChecksSettings } from './settings.js';
import { CheckResults } from './state/check-results.js';
import type { BudgetState } from './state/state.js';
import { Turns } from './state/turns.js';
import { watchBudgets } from './state/watches.js';

const LEDGER_INTERVAL_MS = 200;
const STATUS_INTERVAL_MS = 500;
const ROSTER_INTERVAL_MS = 1000;
const CHECK_INTERVAL_MS = 100;
const BACKSTOP_INTERVAL_MS = 100;
const PROBE_INTERVAL_MS = 1000;
const HISTORY_INTERVAL_MS = 10_000;
const SCALE_INTERVAL_MS = 5000;

/** Wires up zone budgets: their watches, the eviction webhook and the background work. */
export function budgetFeature(
  context: FeatureContext<BudgetSettings>,
): Feature & { state: BudgetState; eviction: EvictionWebhook } {
  const { connection, topology, watches, settings } = context;
  const { client } = connection;
  context.reads('nodes', 'namespaces', 'pods', 'owners');
  const checks = new CheckResults(connection.clock);
  const { state, knowsBudgets } = watchBudgets({
    checks,
    connection,
    topology,
    watches,
    passTaints: () => settings().passTaints,
    releases: () => settings().backstops !== false,
  });

  const turns = new Turns(state, () => settings().turnSeconds * 1000);
  const ledgerController = new LedgerController(state, turns, () => settings().reservationSeconds * 1000);
  const backstops = new BackstopController(state, client, () => context.validatingWebhooks().length > 0);
  const unusedReleases = new UnusedReleases(state, client);
  const failClosed = new FailClosedController(state, client, context.validatingWebhooks, (namespace) =>
    unusedReleases.isAnyIn(namespace),
  );
  const releaser = new Releaser(state, client.on('approvals'), context.events);
  const checkSettings = (): ChecksSettings => settings().checks ?? { objects: [], prometheus: {} };
  const sampler = new Sampler(connection, state, checks, checkSettings, context.ownNamespace);
  const approver = new Approver(state, releaser.release.bind(releaser), sampler.demand.bind(sampler));
  const gate = new SameZoneGate(state, approver, client.on('approvals'));
  const eviction = new EvictionWebhook(state, gate, turns, context.events, knowsBudgets);
  const history = new HistoryRecorder(state, context.events, context.metrics);
  const statusController = new StatusController(
    state,
    client,
    context.validatingWebhooks,
    context.events,
    history,
    (budget) => backstops.failureOf(budget),
  );
  const ledgerProbe = new LedgerProbe(state, client, context.isLeader);
  const rosterController = new RosterController(state, client);
  registerBudgetMetrics(context.metrics, state, turns, checks, eviction.lastOverrides);

  const refreshScales = async (): Promise<void> => {
    for await (const { ledger, fleets } of state.everySnapshot()) {
      for (const owner of fleets.scaled) void state.scales.refresh(ledger.namespace, owner);
    }
  };
  const hasFailures = (): boolean => state.ledgers.failures.size > 0;
  const hasUnusedReleases = (): boolean => state.releases() && unusedReleases.size > 0;
  const isFollower = (): boolean => !context.isLeader();
  const hasChecks = (): boolean => sampler.hasChecks;
  const hasPolicies = (): boolean => state.policies.size > 0;
  return {
    state,
    eviction,
    webhooks: { eviction, delete: new DeleteWebhook(state, eviction) },
    controllers: [
      onEveryReplica('ledger upkeep', LEDGER_INTERVAL_MS, () => ledgerController.run()),
      onEveryReplica('ledger probes', PROBE_INTERVAL_MS, () => ledgerProbe.run(), hasFailures),
      onEveryReplica('failing closed', STATUS_INTERVAL_MS, () => failClosed.run(context.isLeader())),
      onEveryReplica('history', HISTORY_INTERVAL_MS, () => history.forgetOld()),
      onEveryReplica('scale look-ups', SCALE_INTERVAL_MS, refreshScales),
      onEveryReplica('budget rosters', ROSTER_INTERVAL_MS, () => rosterController.run(), isFollower),
      onEveryReplica('checks', CHECK_INTERVAL_MS, () => sampler.run(), hasChecks),
      onEveryReplica('unused releases', LEDGER_INTERVAL_MS, () => unusedReleases.run(), hasUnusedReleases),
      onLeader('backstops', BACKSTOP_INTERVAL_MS, () => backstops.run(), state.releases),
      onLeader('policy status', STATUS_INTERVAL_MS, () => writePolicyStatuses(state, client), hasPolicies),
      onLeader('budget status', STATUS_INTERVAL_MS, () => statusController.run()),
    ],
  };
}
