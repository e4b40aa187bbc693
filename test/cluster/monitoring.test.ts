import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { toolchainFromEnvironment } from '../../src/cli/toolchain.js';
import { packagePath } from '../../src/runtime/package.js';
import { run, runOrThrow } from '../../src/sandbox/processes.js';
import { findPrograms } from '../../src/sandbox/programs.js';
import { promtool } from '../support/install-programs.js';

const folder = mkdtempSync(join(tmpdir(), 'monitoring-'));
afterAll(() => rmSync(folder, { recursive: true }));

async function rulesOf(chart: string, ...values: string[]) {
  const { helm } = await findPrograms(toolchainFromEnvironment());
  const args = ['template', packagePath(`charts/${chart}`), ...values.map((value) => `--set=${value}`)];
  const objects = parseAllDocuments(await runOrThrow(helm, args, { env: { HOME: folder, KUBECONFIG: '/dev/null' } }));
  return objects.map((each) => each.toJS()).find((each) => each?.kind === 'PrometheusRule').spec.groups[0].rules;
}

async function verdictOn(rules: object[], tests: object[]) {
  writeFileSync(join(folder, 'rules.json'), JSON.stringify({ groups: [{ name: 'all', rules }] }));
  writeFileSync(join(folder, 'tests.json'), JSON.stringify({ rule_files: ['rules.json'], tests }));
  const { code, stdout, stderr } = await run(await promtool(), ['test', 'rules', 'tests.json'], { cwd: folder });
  return code === 0 ? 'passed' : stdout + stderr;
}

const BUDGET = 'namespace="kafka",budget="kafka"';
const condition = (type: string) => `budget_condition_false{${BUDGET},condition="${type}",reason="Some"}`;

// The alert, its series, values that fire it and values that do not, and the minute at which it fires.
const CASES = [
  ['ZonewardenDown', 'view_age_seconds', '_x60', '1x60', 5],
  ['ZonewardenViewStale', 'feature_view_age_seconds{feature="budgets"}', '31x60', '29x60', 2],
  ['ZonewardenErrors', 'decisions_total{webhook="eviction",reason="Timeout"}', '0+1x60', '5x60', 11],
  ['ZonewardenNoLeader', 'leader', '0x60', '1x60', 5],
  [
    'ZonewardenCertificateExpiring',
    'certificate_expiry_timestamp_seconds{certificate="ca"}',
    '86400x60',
    '9000000x60',
    10,
  ],
  ['ZoneDisruptedTooLong', `zone_disrupted{${BUDGET},zone="a"}`, '1x60', '1x20 0 1x40', 30],
  ['ZonesLostTogether', `zones_lost_together{${BUDGET}}`, '0 2x60', '0x60', 1],
  ['ZoneBackstopMissing', `backstopped{${BUDGET}}`, '0x60', '1x60', 30],
  ['ZoneCheckFailing', `check_passing{${BUDGET},check="lag"}`, '0x60', '1x60', 30],
  ['ZoneLossWouldBreakCopies', `zone_groups_at_risk{${BUDGET},zone="a"}`, '3x60', '0x60', 30],
  ['ZoneBudgetConditionFalse', condition('PodsSelected'), '1x60', '1x10 stale', 30],
  ['ZoneBudgetOverridden', `last_override_timestamp_seconds{${BUDGET}}`, '_ 60x60', '-900x60', 1],
  ['ZoneRolloutStalled', 'rollout_stalled{namespace="kafka",rollout="kafka"}', '0 1x60', '0x60', 1],
  ['ZoneWaitingTooLong', `zone_waiting_seconds{${BUDGET},zone="b"}`, '1+60x60', '0x60', 30],
  ['ZonewardenPodUnprotected', 'checkpoint_unprotected_pods', '1x60', '0x60', 10],
  ['ZonewardenCopyServing', 'checkpoint_active_copies', '1x60', '0x60', 10],
] as const;

function scene(alert: string, series: string, values: string, firing: Record<number, number>) {
  return {
    interval: '1m',
    input_series: [{ series: `zonewarden_${series}`, values }],
    promql_expr_test: Object.entries(firing).map(([minute, value]) => ({
      expr: `count(ALERTS{alertname="${alert}",alertstate="firing"}) or vector(0)`,
      eval_time: `${minute}m`,
      exp_samples: [{ labels: '{}', value }],
    })),
  };
}

test('each alert fires on time for its fault, and not without it', async () => {
  const rules = [
    ...(await rulesOf('zonewarden', 'prometheusRule.enabled=true', 'prometheusRule.ignoredConditions={FailsClosed}')),
    ...(await rulesOf('zonewarden-agent', 'metrics.prometheusOperator=true')),
  ];
  expect(rules.map(({ alert }) => alert)).toEqual(CASES.map(([alert]) => alert));
  const tests = CASES.flatMap(([alert, series, bad, good, minute]) => [
    scene(alert, series, bad, { [minute - 1]: 0, [minute]: 1 }),
    scene(alert, series, good, { [minute]: 0 }),
  ]);
  const ignored = ['FailsClosed', 'Backstopped'].map((type) =>
    scene('ZoneBudgetConditionFalse', condition(type), '1x60', { 40: 0 }),
  );
  expect(await verdictOn(rules, [...tests, ...ignored])).toBe('passed');
  expect(await verdictOn(rules, [scene('ZonewardenNoLeader', 'leader', '1x60', { 10: 1 })])).toContain('FAILED');
});

test("the dashboard's queries are valid, and cover rollouts, hints and checks", async () => {
  const { panels } = JSON.parse(readFileSync(packagePath('charts/zonewarden/dashboard.json'), 'utf8'));
  const queries = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '5m')));
  for (const subject of ['rollout_', 'hinted_', 'check_', 'recovery_']) expect(queries.join()).toContain(subject);
  expect(
    await verdictOn(
      queries.map((expr, index) => ({ record: `panel_${index}`, expr })),
      [{ interval: '1m' }],
    ),
  ).toBe('passed');
});
