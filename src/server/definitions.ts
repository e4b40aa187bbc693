import { stringify } from 'yaml';
import { BACKOFF_DEFINITION } from '../backoff/schema.js';
import { LEDGER_DEFINITION } from '../budget/ledger.js';
import { BUDGET_DEFINITION } from '../budget/schema.js';
import { ZONE_POLICY_DEFINITION } from '../budget/zone-policy.js';
import { customResourceDefinition, type Definition } from '../kube/definition.js';
import { ROLLOUT_DEFINITION } from '../rollout/schema.js';

export const DEFINITIONS: readonly Definition[] = [
  BUDGET_DEFINITION,
  LEDGER_DEFINITION,
  ROLLOUT_DEFINITION,
  BACKOFF_DEFINITION,
  ZONE_POLICY_DEFINITION,
];

/** The chart's CRD files, by path from the package's root. */
export function definitionFiles(): Map<string, string> {
  const header = '# Written by `npm run generate` from the schemas in src. Do not edit.\n';
  return new Map(
    DEFINITIONS.map((definition) => [
      `charts/zonewarden/definitions/${definition.resource.plural}.yaml`,
      header + stringify(customResourceDefinition(definition), { lineWidth: 120, version: '1.1' }),
    ]),
  );
}
