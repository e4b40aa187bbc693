import { Type, type Static } from 'typebox';
import { section } from '../runtime/settings-section.js';
import { MODES, RULE_IDS, type RuleId } from './names.js';

const override = Type.Optional(Type.Enum([...MODES]));

export const SurgeSettingsSchema = section({
  enabled: Type.Boolean({ default: true }),
  mode: Type.Enum([...MODES], { default: 'enforce' }),
  rules: section(Object.fromEntries(RULE_IDS.map((id) => [id, override])) as Record<RuleId, typeof override>),
  autoscaling: Type.Boolean({ default: false }),
});

export type SurgeSettings = Static<typeof SurgeSettingsSchema>;
export type Policy = Omit<SurgeSettings, 'enabled'>;
