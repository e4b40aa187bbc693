import { entryOf } from '../../runtime/maps.js';
import type { Metrics, Sample } from '../../runtime/metrics.js';
import type { Census } from '../count/census.js';
import type { Budget } from '../schema.js';
import type { CheckResults } from '../state/check-results.js';
import type { BudgetState } from '../state/state.js';
import type { Turns } from '../state/turns.js';
import { windowState } from '../windows.js';
import { zonesLostTogether } from './lost-zones.js';
import { isDisrupted, zoneRows, type ZoneRow } from './status.js';

export function registerBudgetMetrics(
  metrics: Metrics,
  state: BudgetState,
  turns: Turns,
  checks: CheckResults,
  lastOverrides: ReadonlyMap<string, number>,
): void {
  const byBudget = ['namespace', 'budget'];
  const byZone = [...byBudget, 'zone'];
  const budgetGauge = (name: string, help: string, more: string[], sample: (budget: Budget) => Sample[]): void =>
    metrics.gauge(name, help, [...byBudget, ...more], function* () {
      for (const budget of state.budgets.all())
        for (const [labels, value] of sample(budget))
          yield [{ namespace: budget.namespace, budget: budget.name, ...labels }, value];
    });
  budgetGauge(
    'zonewarden_check_passing',
    "1 while a check's last sample on this replica passed.",
    ['check'],
    (budget) =>
      (budget.spec.checks ?? []).map((check) => {
        const kind = checks.waitFor(budget, check)?.kind;
        return [{ check: check.name }, Number(kind === undefined || kind === 'recovering' || kind === 'holding')];
      }),
  );
  budgetGauge(
    'zonewarden_backstopped',
    '1 while a budget that asks for a backstop has one.',
    [],
    ({ spec, status }) => {
      const condition = status?.conditions?.find(({ type }) => type === 'Backstopped');
      return spec.backstop ? [[{}, Number(condition?.status === 'True')]] : [];
    },
  );
  const problemHelp = "1 for each of a budget's conditions that is False.";
  budgetGauge('zonewarden_budget_condition_false', problemHelp, ['condition', 'reason'], ({ status }) => {
    const problems = status?.conditions?.filter((each) => each.status === 'False') ?? [];
    return problems.map(({ type, reason }) => [{ condition: type, reason }, 1]);
  });
  const overrideHelp = 'When this replica last let an eviction past a budget by an override.';
  budgetGauge('zonewarden_last_override_timestamp_seconds', overrideHelp, [], ({ uid }) => {
    const at = lastOverrides.get(uid);
    return at === undefined ? [] : [[{}, at / 1000]];
  });

  const togetherHelp = 'Zones that are down, if more than a budget allows.';
  metrics.gauge('zonewarden_zones_lost_together', togetherHelp, byBudget, async function* () {
    for await (const snapshot of state.everySnapshot()) {
      for (const census of snapshot.censuses) {
        const { namespace, name } = census.budget;
        yield [{ namespace, budget: name }, zonesLostTogether(census, snapshot).length];
      }
    }
  });
  const openHelp = '1 while a ZonePolicy is neither frozen nor outside its windows.';
  metrics.gauge('zonewarden_policy_open', openHelp, ['policy'], function* () {
    for (const { name, spec } of state.policies.all())
      yield [{ policy: name }, Number(!spec.frozen && !windowState(spec.windows, state.clock.wallTime()).closure)];
  });

  const rows = new WeakMap<Census, ZoneRow[]>();
  const zoneGauge = (name: string, help: string, valueOf: (row: ZoneRow, census: Census) => number | undefined): void =>
    metrics.gauge(name, help, byZone, async function* () {
      for await (const { censuses, ledger } of state.everySnapshot()) {
        const { namespace } = ledger;
        for (const census of censuses) {
          for (const row of entryOf(rows, census, () => zoneRows(census))) {
            const value = valueOf(row, census);
            if (value !== undefined) yield [{ namespace, budget: census.budget.name, zone: row.name }, value];
          }
        }
      }
    });
  zoneGauge('zonewarden_zone_expected_pods', 'Pods that belong in a zone.', (row) => row.expected);
  zoneGauge('zonewarden_zone_healthy_pods', 'Pods of a zone that are available.', (row) => row.healthy);
  const riskHelp = "Groups of copies that a zone's loss would break.";
  zoneGauge('zonewarden_zone_groups_at_risk', riskHelp, (row) => row.groupsAtRisk);
  zoneGauge('zonewarden_zone_disrupted', '1 while a zone has more losses than are tolerated.', (row, census) =>
    Number(isDisrupted(census, row.name)),
  );

  const waitingHelp = "How long this replica has been refusing a zone's evictions because of another zone.";
  metrics.gauge('zonewarden_zone_waiting_seconds', waitingHelp, byZone, () =>
    // Partitions share a series, and the last value set, the longest, is the one that stands.
    [...turns.waiting()]
      .sort((left, right) => left.milliseconds - right.milliseconds)
      .map(({ milliseconds, ...labels }) => [labels, milliseconds / 1000]),
  );
  metrics.gauge('zonewarden_reservations', "Reservations in a namespace's ledger.", ['namespace'], function* () {
    for (const namespace of state.budgets.namespaces())
      yield [{ namespace }, state.ledgers.of(namespace).spec.reservations.length];
  });
}
