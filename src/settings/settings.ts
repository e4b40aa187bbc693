import { Type, type Static } from 'typebox';
import { parse } from 'yaml';
import { HintSettingsSchema } from '../autoscaler/settings.js';
import { BackoffSettingsSchema } from '../backoff/settings.js';
import { BudgetSettingsSchema } from '../budget/settings.js';
import { CheckpointSettingsSchema } from '../checkpoint/settings.js';
import { RolloutSettingsSchema } from '../rollout/settings.js';
import { messageOf } from '../runtime/errors.js';
import { section } from '../runtime/settings-section.js';
import { InvalidInputError, validator } from '../runtime/validation.js';
import { SurgeSettingsSchema } from '../surge/settings.js';
import { TlsSettingsSchema } from '../tls/settings.js';

export const SETTINGS_KEY = 'settings.yaml';

const SettingsSchema = section({
  logLevel: Type.Enum(['debug', 'info', 'warn', 'error'], { default: 'info' }),
  budgets: BudgetSettingsSchema,
  autoscalerHints: HintSettingsSchema,
  surge: SurgeSettingsSchema,
  rollouts: RolloutSettingsSchema,
  checkpoint: CheckpointSettingsSchema,
  backoff: BackoffSettingsSchema,
  tls: TlsSettingsSchema,
});

export type Settings = Static<typeof SettingsSchema>;

const validate = validator(SettingsSchema, SETTINGS_KEY);

/** Throws an error that names the bad setting. */
export function parseSettings(text: string | undefined): Settings {
  if (text === undefined) throw new InvalidInputError(`it has no key ${SETTINGS_KEY}`);
  let document: unknown;
  try {
    document = parse(text, { prettyErrors: true });
  } catch (error) {
    throw new InvalidInputError(`${SETTINGS_KEY} is not YAML: ${messageOf(error).split('\n')[0]}`);
  }
  return validate(document ?? {});
}
