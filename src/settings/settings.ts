import { Type, type Static } from 'typebox';
import { parse } from 'yaml';
import { CheckpointSettingsSchema } from '../checkpoint/settings.js';
import { BackoffSettingsSchema } from '../backoff/settings.js';
import { messageOf } from '../runtime/errors.js';
import { InvalidInputError, validator } from '../runtime/validation.js';
import { SurgeSettingsSchema } from '../surge/settings.js';
import { section } from './section.js';

export const SETTINGS_KEY = 'settings.yaml';

const SettingsSchema = section({
  logLevel: Type.Enum(['debug', 'info', 'warn', 'error'], { default: 'info' }),
  budgets: section({
    enabled: Type.Boolean({ default: true }),
    reservationSeconds: Type.Integer({ minimum: 1, default: 120 }),
    turnSeconds: Type.Integer({ minimum: 1, default: 300 }),
    passTaints: Type.Array(Type.String({ minLength: 1 }), { default: [] }),
  }),
  autoscalerHints: section({
    enabled: Type.Boolean({ default: true }),
    patchesPerSecond: Type.Integer({ minimum: 1, default: 20 }),
  }),
  surge: SurgeSettingsSchema,
  rollouts: section({ enabled: Type.Boolean({ default: true }) }),
  checkpoint: CheckpointSettingsSchema,
  backoff: BackoffSettingsSchema,
  tls: section({
    mode: Type.Enum(['selfManaged', 'certManager', 'existingSecret'], { default: 'selfManaged' }),
    secretName: Type.String({ minLength: 1, default: 'zonewarden-tls' }),
    caSeconds: Type.Integer({ minimum: 60, default: 10 * 365 * 86_400 }),
    servingSeconds: Type.Integer({ minimum: 30, default: 365 * 86_400 }),
  }),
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
