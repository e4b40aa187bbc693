// Suites that keep to their own namespaces share one control plane. The last also changes the chart's values.
import { describe } from 'vitest';
import './shared/cluster.js';

for (const suite of [
  'budget-status',
  'budget-floor',
  'budget-deletes',
  'budget-owners',
  'surge-repair',
  'typed-input',
  'fuzz',
  'checkpoint-webhook',
]) {
  describe(`${suite}`, async () => {
    await import(`./shared/${suite}.ts`);
  });
}
