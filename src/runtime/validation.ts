import { Ajv, type ErrorObject } from 'ajv';
import type { Static, TSchema } from 'typebox';

// Not strict, because the schemas also carry Kubernetes' own keywords.
const ajv = new Ajv({ strict: false, useDefaults: true, validateFormats: false });

export class InvalidInputError extends Error {}

function describe({ instancePath, message, params }: ErrorObject): string {
  const path = instancePath.split('/').slice(1);
  if ('additionalProperty' in params) return `${[...path, params.additionalProperty].join('.')} is not a known field`;
  const choices = 'allowedValues' in params ? `: ${(params.allowedValues as unknown[]).join(', ')}` : '';
  return `${path.join('.') || 'it'} ${message}${choices}`;
}

/** A function that fills in the schema's defaults and returns the value, or throws an error naming the bad field. */
export function validator<T extends TSchema>(schema: T, what: string): (value: unknown) => Static<T> {
  const validate = ajv.compile(schema);
  return (value) => {
    if (validate(value)) return value as Static<T>;
    throw new InvalidInputError(`${what} is invalid: ${(validate.errors ?? []).map(describe).join('; ')}`);
  };
}
