import { Type } from 'typebox';

/** A group of settings that may be left out, and that refuses unknown keys. */
export function section<T extends Type.TProperties>(properties: T): Type.TObject<T> {
  return Type.Object(properties, { additionalProperties: false, default: {} });
}
