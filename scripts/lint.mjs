// Runs oxlint with the rules in .oxlintrc.json, and with each folder's imports held to this table.
import { spawnSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const folders = (...names) => names.map((name) => `**/${name}/*`);
const KUBE = folders('runtime', 'kube');
const TOPOLOGY = [...KUBE, ...folders('topology')];
const FEATURE = [...TOPOLOGY, ...folders('feature')];
const budget = (...layers) => [
  ...TOPOLOGY,
  '../{schema,ledger,roster,history,check,copies,windows,zone-policy,subjects}.js',
  ...layers.map((layer) => `../${layer}/*`),
];

/** What each part of `src` may import from outside its own folder. A later row outranks an earlier one. */
const IMPORTS = {
  '**': [],
  'kube/**': folders('runtime'),
  '{topology,tls}/**': KUBE,
  'feature/**': TOPOLOGY,
  '{surge,backoff,checkpoint,budget}/*': FEATURE,
  'surge/*/*': [...FEATURE, '../*.js'],
  'budget/count/*': budget(),
  'budget/policy/*': budget('count'),
  'budget/state/*': budget('count', 'policy'),
  'budget/report/*': budget('count', 'policy', 'state'),
  'budget/checks/*': [...budget('count', 'policy', 'state'), '../settings.js'],
  'budget/{admission,backstop,controllers}/*': [...budget('count', 'policy', 'state', 'report'), ...FEATURE],
  '{rollout,autoscaler,replace,adopt}/**': [...FEATURE, '../budget/index.js'],
  'drain/**': [...TOPOLOGY, '../budget/index.js', '../surge/scheduler.js'],
  'agent/**': [...KUBE, '../checkpoint/marks.js', '../backoff/{annotations,curve,rate-limiter}.js'],
  'settings/**': [...KUBE, '../*/settings.js'],
  'inspect/**': [...TOPOLOGY, '../budget/index.js', '../drain/runs.js', '../rollout/schema.js'],
  'sandbox/**': [...TOPOLOGY, '../tls/issue.js'],
  'server/**': [...FEATURE, '../{tls,settings,surge,backoff,checkpoint,budget,rollout,autoscaler,replace}/**'],
  'cli/**': ['../**'],
};

const config = JSON.parse(readFileSync('.oxlintrc.json', 'utf8'));
for (const [part, allowed] of Object.entries(IMPORTS)) {
  const patterns = [{ group: ['../**', ...allowed.map((each) => `!${each}`)], message: 'See scripts/lint.mjs' }];
  config.overrides.push({ files: [`src/${part}`], rules: { 'no-restricted-imports': ['error', { patterns }] } });
}
// Its globs are relative to where it is.
const file = `.oxlintrc.${process.pid}.json`;
writeFileSync(file, JSON.stringify(config));
const { status } = spawnSync(
  fileURLToPath(new URL('../node_modules/.bin/oxlint', import.meta.url)),
  [...process.argv.slice(2), '--config', file],
  { stdio: 'inherit' },
);
rmSync(file);
process.exitCode = status ?? 1;
