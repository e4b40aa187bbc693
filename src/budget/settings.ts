import { Type, type Static } from 'typebox';
import { section } from '../runtime/settings-section.js';

export const BudgetSettingsSchema = section({
  enabled: Type.Boolean({ default: true }),
  reservationSeconds: Type.Integer({ minimum: 1, default: 120 }),
  turnSeconds: Type.Integer({ minimum: 1, default: 300 }),
  passTaints: Type.Array(Type.String({ minLength: 1 }), { default: [] }),
});

export type BudgetSettings = Static<typeof BudgetSettingsSchema>;
