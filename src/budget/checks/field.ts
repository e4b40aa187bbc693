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

export function stepsOf(path: string): string[] {
  return [...path.matchAll(/\[([^\]]+)\]|([^.[]+)/g)].map(([, bracketed, plain = '']) => bracketed ?? plain);
}

/** Follows `a.b`, `a[0]`, `a[*]` and `a[key=value]`. A branch that ends early gives `undefined`. */
export function valuesAt(value: unknown, steps: readonly string[], from = 0): unknown[] {
  const step = steps[from];
  if (step === undefined) return [value];
  const follow = (child: unknown): unknown[] => valuesAt(child, steps, from + 1);
  if (step === '*' && typeof value === 'object' && value !== null) return Object.values(value).flatMap(follow);
  if (!step.includes('=') || !Array.isArray(value)) return follow(childOf(value, step));
  const [key, wanted] = [step.slice(0, step.indexOf('=')), step.slice(step.indexOf('=') + 1)];
  return value.filter((item) => textOf(childOf(item, key)) === wanted).flatMap(follow);
}

export function judgeField(document: unknown, expect: Expectation): Fault | undefined {
  const { field = '' } = expect;
  const texts = valuesAt(document, stepsOf(field)).map(textOf);
  if (texts.length === 0 || texts.includes(undefined)) return { kind: 'error', problem: `has no value at ${field}` };
  const isGood = (text = ''): boolean =>
    expect.in ? expect.in.some((choice) => `${choice}` === text) : text.trim() !== '' && isWithin(Number(text), expect);
  const value = texts.find((text) => !isGood(text));
  return value === undefined ? undefined : { kind: 'value', value };
}
