import { Type, type Static } from 'typebox';
import { section } from '../runtime/settings-section.js';

export const HintSettingsSchema = section({
  enabled: Type.Boolean({ default: true }),
  patchesPerSecond: Type.Integer({ minimum: 1, default: 20 }),
});

export type HintSettings = Static<typeof HintSettingsSchema>;
