// What one namespace may have of each of our kinds. Past a limit, that namespace alone goes without.
import type { Resource } from './resources.js';
import type { LabelSelector } from './selector.js';

export const MOST_PER_NAMESPACE = 500;
const MOST_SELECTOR_CHARACTERS = 32 * 1024;

const oversize = new WeakSet<LabelSelector>();

/** Keeps a huge selector out of the cache. What is left selects more pods, never fewer. */
export function withBoundedSelector<Spec extends { selector: LabelSelector }>(spec: Spec): Spec {
  if (JSON.stringify(spec.selector).length <= MOST_SELECTOR_CHARACTERS) return spec;
  const selector = { matchLabels: spec.selector.matchLabels };
  oversize.add(selector);
  return { ...spec, selector };
}

type Selecting = { name: string; spec: { selector: LabelSelector } };

/** Which limit a namespace's objects of one kind are past, if any. */
export function excessAmong({ kind }: Resource, objects: ReadonlyMap<string, Selecting>): string | undefined {
  if (objects.size > MOST_PER_NAMESPACE)
    return `the namespace is past its limit of ${MOST_PER_NAMESPACE} ${kind} objects`;
  for (const { name, spec } of objects.values())
    if (oversize.has(spec.selector)) return `the selector of ${kind} ${name} is past the limit of 32 KiB`;
  return undefined;
}
