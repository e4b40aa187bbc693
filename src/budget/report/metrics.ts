import type { Registry } from 'prom-client';
import { sampledGauge } from '../../runtime/gauges.js';
import { entryOf } from '../../runtime/maps.js';
import type { Census } from '../count/census.js';
import type { CheckResults } from '../state/check-results.js';
import type { BudgetState } from '../state/state.js';
import type { Turns } from '../state/turns.js';
import { windowState } from '../windows.js';
import { zonesLostTogether } from './lost-zones.js';
import { isDisrupted, zoneRows, type ZoneRow } from './status.js';

export function registerBudgetMetrics(
  registry: Registry,
  state: BudgetState,
  turns: Turns,
  checks: CheckResults,
  lastOverrides: ReadonlyMap<string, number>,
): void {
  const passing = {
    name: 'zonewarden_check_passing',
    help: "1 while a check's last sample on this replica passed.",
    labelNames: ['namespace', 'budget', 'check'],
  };
  sampledGauge(registry, passing, function* () {
    for (const budget of state.budgets.all()) {
      for (const check of budget.spec.checks ?? []) {
        const kind = checks.waitFor(budget, check)?.kind;
        const isPassing = kind === undefined || kind === 'recovering' || kind === 'holding';
        yield [{ namespace: budget.namespace, budget: budget.name, check: check.name }, Number(isPassing)];
      }
    }
  });

  const labelNames = ['namespace', 'budget'];
  const together = {
    name: 'zonewarden_zones_lost_together',
    help: 'Zones that are down, if more than a budget allows.',
    labelNames,
  };
  sampledGauge(registry, together, async function* () {
    for await (const snapshot of state.everySnapshot()) {
      for (const census of snapshot.censuses) {
        const { namespace, name } = census.budget;
        yield [{ namespace, budget: name }, zonesLostTogether(census, snapshot).length];
      }
    }
  });
  const backstopped = {
    name: 'zonewarden_backstopped',
    help: '1 while a budget that asks for a backstop has one.',
    labelNames,
  };
  sampledGauge(registry, backstopped, function* () {
    for (const { namespace, name, spec, status } of state.budgets.all()) {
      const condition = status?.conditions?.find(({ type }) => type === 'Backstopped');
      if (spec.backstop) yield [{ namespace, budget: name }, Number(condition?.status === 'True')];
    }
  });

  const problem = {
    name: 'zonewarden_budget_condition_false',
    help: "1 for each of a budget's conditions that is False.",
    labelNames: [...labelNames, 'condition', 'reason'],
  };
  sampledGauge(registry, problem, function* () {
    for (const { namespace, name, status } of state.budgets.all()) {
      for (const { type, reason } of status?.conditions?.filter((each) => each.status === 'False') ?? [])
        yield [{ namespace, budget: name, condition: type, reason }, 1];
    }
  });
  const overridden = {
    name: 'zonewarden_last_override_timestamp_seconds',
    help: 'When this replica last let an eviction past a budget by an override.',
    labelNames,
  };
  sampledGauge(registry, overridden, function* () {
    for (const { namespace, name, uid } of state.budgets.all()) {
      const at = lastOverrides.get(uid);
      if (at !== undefined) yield [{ namespace, budget: name }, at / 1000];
    }
  });

  const open = {
    name: 'zonewarden_policy_open',
    help: '1 while a ZonePolicy is neither frozen nor outside its windows.',
    labelNames: ['policy'],
  };
  sampledGauge(registry, open, () =>
    [...state.policies.all()].map(({ name, spec }) => [
      { policy: name },
      Number(!spec.frozen && !windowState(spec.windows, state.clock.wallTime()).closure),
    ]),
  );

  const rows = new WeakMap<Census, ZoneRow[]>();
  const zoneGauge = (name: string, help: string, valueOf: (row: ZoneRow, census: Census) => number | undefined): void =>
    sampledGauge(registry, { name, help, labelNames: ['namespace', 'budget', 'zone'] }, async function* () {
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
  zoneGauge(
    'zonewarden_zone_groups_at_risk',
    "Groups of copies that a zone's loss would break.",
    (row) => row.groupsAtRisk,
  );
  zoneGauge('zonewarden_zone_disrupted', '1 while a zone has more losses than are tolerated.', (row, census) =>
    Number(isDisrupted(census, row.name)),
  );

  sampledGauge(
    registry,
    {
      name: 'zonewarden_zone_waiting_seconds',
      help: "How long this replica has been refusing a zone's evictions because of another zone.",
      labelNames: ['namespace', 'budget', 'zone'],
    },
    // Partitions share a series, and the last value set, the longest, is the one that stands.
    () =>
      [...turns.waiting()]
        .sort((left, right) => left.milliseconds - right.milliseconds)
        .map(({ milliseconds, ...labels }) => [labels, milliseconds / 1000]),
  );
  sampledGauge(
    registry,
    { name: 'zonewarden_reservations', help: "Reservations in a namespace's ledger.", labelNames: ['namespace'] },
    () =>
      [...state.budgets.namespaces()].map((namespace) => [
        { namespace },
        state.ledgers.of(namespace).spec.reservations.length,
      ]),
  );
}
