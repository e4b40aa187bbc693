// Which of the systems in recipes.yaml a pod belongs to, and whether it can be asked.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import type { BudgetSpec } from '../budget/index.js';
import type { Labels } from '../kube/selector.js';
import { packagePath } from '../runtime/package.js';
import type { RawPod } from '../topology/pod.js';

export type Questions = Pick<BudgetSpec, 'copies' | 'checks'>;

export interface Recipe extends Questions {
  system: string;
  names?: string[];
  labels?: Labels;
  evidence?: 'copies' | 'majority';
  ports?: (string | number)[];
  httpGet?: { secretName: string };
  /** A variable with such a name shows that the pods want a password. */
  lockedBy?: string;
  /** Groups within it that each need a majority. */
  roles?: { name: string; matchLabels: Labels; isAsked?: boolean }[];
  unlock?: string;
  /** How to stop its built-in budget from coming back. Without it, an operator's must stay. */
  removal?: string;
}

export interface Fit {
  recipe: Recipe;
  /** Where the recipe's labels pick out one cluster. */
  matchLabels?: Labels;
  /** Absent if the pod could not answer. */
  httpGet?: { port: string | number; scheme?: 'HTTPS' };
}

export const RECIPES = parse(readFileSync(packagePath('recipes.yaml'), 'utf8')) as Recipe[];

export function fitOf({ metadata, spec }: RawPod): Fit | undefined {
  const [labels, containers] = [metadata?.labels ?? {}, spec?.containers ?? []];
  const image = containers[0]?.image?.split('@')[0]?.split('/').at(-1)?.split(':')[0];
  const named = (name?: string): Recipe | undefined => RECIPES.find(({ names }) => name && names?.includes(name));
  const hasAll = (patterns: Labels): boolean =>
    Object.entries(patterns).every(([key, pattern]) => new RegExp(pattern).test(labels[key] ?? ''));
  const recipe =
    RECIPES.find((each) => each.labels && hasAll(each.labels)) ??
    named(labels['app.kubernetes.io/name']) ??
    named(labels.app) ??
    named(image);
  if (!recipe) return undefined;
  const matchLabels =
    recipe.labels && Object.fromEntries(Object.keys(recipe.labels).map((key) => [key, `${labels[key]}`]));

  const all = [...containers, ...(spec?.initContainers ?? [])];
  const declared = all.flatMap(({ ports = [] }) => ports).map(({ name, containerPort }) => [name, containerPort]);
  const port = recipe.ports?.find((each) => declared.flat().includes(each));
  const isLocked = all.some(({ env }) => env?.some(({ name }) => recipe.lockedBy && name.match(recipe.lockedBy)));
  if (port === undefined || isLocked || recipe.httpGet) return { recipe, matchLabels };
  const spellings = declared.find((each) => each.includes(port)) ?? [];
  const probes = all.flatMap(({ startupProbe, readinessProbe }) => [startupProbe?.httpGet, readinessProbe?.httpGet]);
  const isSecure =
    spellings.includes('https') || probes.some((get) => get?.scheme === 'HTTPS' && spellings.includes(get.port));
  return { recipe, matchLabels, httpGet: { port, ...(isSecure && { scheme: 'HTTPS' }) } };
}

export function questionsOf({ recipe: { copies, checks }, httpGet }: Fit): Questions {
  if (!httpGet) return {};
  const aimed = <T extends { httpGet?: object }>(each: T): T => ({ ...each, httpGet: { ...httpGet, ...each.httpGet } });
  return { ...(copies && { copies: copies.map(aimed) }), ...(checks && { checks: checks.map(aimed) }) };
}
