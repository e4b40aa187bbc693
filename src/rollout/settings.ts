import { Type } from 'typebox';
import { section } from '../runtime/settings-section.js';

export const RolloutSettingsSchema = section({ enabled: Type.Boolean({ default: true }) });
