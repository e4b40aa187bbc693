import { Type, type Static } from 'typebox';
import { section } from '../runtime/settings-section.js';

export const RolloutSettingsSchema = section({ enabled: Type.Boolean({ default: true }) });

export type RolloutSettings = Static<typeof RolloutSettingsSchema>;
