import { remembering } from '../../runtime/maps.js';
import type { Expectation, Fault } from '../check.js';

export function isWithin(value: number, { min = -Infinity, max = Infinity }: Expectation): boolean {
  return value >= min && value <= max;
}

function childOf(value: unknown, key: string): unknown {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, key)
    ? (value as Record<string, unknown>)[key]
    : undefined;
}

export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean' ? `${value}` : undefined;
}

export const stepsOf = remembering(1000, (path: string): readonly string[] =>
  [...path.matchAll(/\[([^\]]+)\]|([^.[]+)/g)].map(([, bracketed, plain = '']) => bracketed ?? plain),
);

function childrenAt(value: unknown, step: string): unknown[] {
  if (step === '*' && typeof value === 'object' && value !== null) return Object.values(value);
  if (!Array.isArray(value) || !step.includes('=')) return [childOf(value, step)];
  const [key, wanted] = [step.slice(0, step.indexOf('=')), step.slice(step.indexOf('=') + 1)];
  return value.filter((item) => textOf(childOf(item, key)) === wanted);
}

/** Follows `a.b`, `a[0]`, `a[*]` and `a[key=value]`. A branch that ends early gives `undefined`, and costs no more. */
export function valuesAt(value: unknown, steps: readonly string[], from = 0, found: unknown[] = []): unknown[] {
  const step = steps[from];
  if (step === undefined || value === undefined) found.push(value);
  else for (const child of childrenAt(value, step)) valuesAt(child, steps, from + 1, found);
  return found;
}

export function judgeField(document: unknown, expect: Expectation, show = (text: string) => text): Fault | undefined {
  const { field = '' } = expect;
  const texts = valuesAt(document, stepsOf(field)).map(textOf);
  if (texts.length === 0 || texts.includes(undefined)) return { kind: 'error', problem: `has no value at ${field}` };
  const isGood = (text = ''): boolean =>
    expect.in ? expect.in.some((choice) => `${choice}` === text) : text.trim() !== '' && isWithin(Number(text), expect);
  const value = texts.find((text) => !isGood(text));
  return value === undefined ? undefined : { kind: 'value', value: show(value) };
}
