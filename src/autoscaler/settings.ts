import { Type, type Static } from 'typebox';
import { section } from '../runtime/settings-section.js';

export const HintSettingsSchema = section({
  enabled: Type.Boolean({ default: true }),
  patchesPerSecond: Type.Integer({ minimum: 1, default: 20 }),
  // The chart leaves these two out while they are at their defaults, which earlier releases could not read.
  turns: Type.Optional(Type.Boolean()),
  turnSeconds: Type.Optional(Type.Integer({ minimum: 1 })),
});

export type HintSettings = Static<typeof HintSettingsSchema>;
