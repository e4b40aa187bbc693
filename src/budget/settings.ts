import { Type, type Static } from 'typebox';
import { section } from '../runtime/settings-section.js';

export const BudgetSettingsSchema = section({
  enabled: Type.Boolean({ default: true }),
  reservationSeconds: Type.Integer({ minimum: 1, default: 120 }),
  turnSeconds: Type.Integer({ minimum: 1, default: 300 }),
  passTaints: Type.Array(Type.String({ minLength: 1 }), { default: [] }),
  checks: section({
    objects: Type.Array(section({ apiGroup: Type.String(), kind: Type.String(), resource: Type.String() }), {
      default: [],
    }),
    prometheus: Type.Record(
      Type.String(),
      section({
        url: Type.String({ pattern: '^https?://' }),
        secretName: Type.Optional(Type.String()),
        namespaces: Type.Optional(Type.Array(Type.String())),
      }),
      { default: {} },
    ),
  }),
});

export type BudgetSettings = Static<typeof BudgetSettingsSchema>;
