import { Type, type Static } from 'typebox';
import { section } from '../runtime/settings-section.js';

export const TlsSettingsSchema = section({
  mode: Type.Enum(['selfManaged', 'certManager', 'existingSecret'], { default: 'selfManaged' }),
  secretName: Type.String({ minLength: 1, default: 'zonewarden-tls' }),
  caSeconds: Type.Integer({ minimum: 60, default: 10 * 365 * 86_400 }),
  servingSeconds: Type.Integer({ minimum: 30, default: 365 * 86_400 }),
});

export type TlsSettings = Static<typeof TlsSettingsSchema>;
