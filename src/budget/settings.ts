import { Type, type Static } from 'typebox';
import { section } from '../runtime/settings-section.js';

const ChecksSettingsSchema = Type.Object(
  {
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
  },
  { additionalProperties: false },
);

export const BudgetSettingsSchema = section({
  enabled: Type.Boolean({ default: true }),
  reservationSeconds: Type.Integer({ minimum: 1, default: 120 }),
  turnSeconds: Type.Integer({ minimum: 1, default: 300 }),
  passTaints: Type.Array(Type.String({ minLength: 1 }), { default: [] }),
  // The chart leaves these out while they are at their defaults, which earlier releases could not read.
  backstops: Type.Optional(Type.Boolean()),
  replaceFirst: Type.Optional(Type.Boolean()),
  checks: Type.Optional(ChecksSettingsSchema),
});

export type BudgetSettings = Static<typeof BudgetSettingsSchema>;
export type ChecksSettings = Static<typeof ChecksSettingsSchema>;
