import { Type, type Static } from 'typebox';
import { section } from '../runtime/settings-section.js';

export const BackoffSettingsSchema = section({
  enabled: Type.Boolean({ default: true }),
  minDelaySeconds: Type.Number({ minimum: 0, maximum: 300, default: 0 }),
  restartsPerNodePerMinute: Type.Number({ minimum: 0, default: 30 }),
  evictionsPerMinute: Type.Number({ minimum: 0, default: 6 }),
});

export type BackoffSettings = Static<typeof BackoffSettingsSchema>;
