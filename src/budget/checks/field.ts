import { truncate } from '../../runtime/text.js';
import type { Expectation, Fault } from '../check.js';

const MOST_CHARACTERS_SHOWN = 40;

export function isWithin(value: number, { min = -Infinity, max = Infinity }: Expectation): boolean {
  return value >= min && value <= max;
}

function childOf(value: unknown, key: string): unknown {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, key)
    ? (value as Record<string, unknown>)[key]
    : undefined;
}

/** Follows `a.b`, `a[0]` and `a[key=value]`. A key that holds dots goes in brackets too. */
function valueAt(document: unknown, path: string): unknown {
  let value = document;
  for (const [, bracketed, plain = ''] of path.matchAll(/\[([^\]]+)\]|([^.[]+)/g)) {
    const [, key, wanted] = /^([^=]+)=(.*)$/.exec(bracketed ?? '') ?? [];
    value =
      key && Array.isArray(value)
        ? value.find((item) => textOf(childOf(item, key)) === wanted)
        : childOf(value, bracketed ?? plain);
  }
  return value;
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean' ? `${value}` : undefined;
}

export function judgeField(document: unknown, expect: Expectation): Fault | undefined {
  const { field = '' } = expect;
  const text = textOf(valueAt(document, field));
  if (text === undefined) return { kind: 'error', problem: `has no value at ${field}` };
  const isGood = expect.in
    ? expect.in.some((choice) => `${choice}` === text)
    : text.trim() !== '' && isWithin(Number(text), expect);
  return isGood ? undefined : { kind: 'value', value: truncate(text, MOST_CHARACTERS_SHOWN) || '""' };
}
