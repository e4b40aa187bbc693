// Divides a namespace's pods into the groups that would each get a budget.
import type { LabelSelector } from '../kube/selector.js';
import { entryOf } from '../runtime/maps.js';
import { naturally } from '../runtime/text.js';
import type { Pod } from '../topology/pod.js';
import type { ForeignBudget } from './foreign.js';
import type { Members } from './members.js';
import { recipeFor, type Recipe } from './recipes.js';
import type { PodBudget } from './survey.js';

export interface Subject {
  name: string;
  selector: LabelSelector | undefined;
  pods: Pod[];
  /** The built-in budgets that select any of its pods, each with all that it selects. */
  builtIn: { budget: PodBudget; pods: Pod[] }[];
  foreign?: ForeignBudget;
  recipe?: Recipe;
  /** Why it can have no budget of its own, whatever its spread. */
  obstacle?: string;
}

type Seed = Pick<Subject, 'name' | 'selector' | 'foreign'> & { pods?: Pod[]; obstacle?: string };

/** Each pod goes to the first that selects it: a zone budget, a known system, a built-in budget, and then its workload. */
export function subjectsOf(members: Members): Subject[] {
  const { survey, namespace } = members;
  const here = <T extends { namespace: string; name: string }>(all: readonly T[]): T[] =>
    all.filter((each) => each.namespace === namespace).sort((left, right) => naturally(left.name, right.name));
  const builtIn = here(survey.builtInBudgets).map((budget) => ({
    budget,
    pods: members.selectedBy(budget.spec.selector),
  }));
  const budgetsOf = new Map<Pod, Subject['builtIn']>();
  for (const each of builtIn) for (const pod of each.pods) entryOf(budgetsOf, pod, () => []).push(each);
  const recipes = new Map(members.pods.map((pod) => [pod, recipeFor(pod.labels)]));

  const subjects: Subject[] = [];
  const taken = new Map<Pod, string>();
  const isFree = (pods: readonly Pod[]): boolean => pods.every((pod) => !taken.has(pod));
  const add = ({ pods = [], ...seed }: Seed): void => {
    const known = pods.map((pod) => recipes.get(pod));
    const recipe = known.every((each) => each?.name === known[0]?.name) ? known[0] : undefined;
    subjects.push({ ...seed, pods, recipe, builtIn: [...new Set(pods.flatMap((pod) => budgetsOf.get(pod) ?? []))] });
    for (const pod of pods) taken.set(pod, seed.name);
  };
  const addIfFree = (seed: Seed): void => {
    const pods = members.selectedBy(seed.selector);
    if (isFree(pods)) add({ ...seed, pods });
  };

  const largestFirst = <T extends { pods: Pod[] }>(all: T[]): T[] =>
    all.toSorted((left, right) => right.pods.length - left.pods.length);
  const ours = here(survey.zoneBudgets).map(({ name, selector }) => ({
    name,
    selector,
    pods: members.selectedBy(selector),
  }));
  for (const { name, selector } of largestFirst(ours))
    addIfFree({ name, selector, obstacle: `it has the zone budget ${name}` });
  for (const foreign of here(survey.foreignBudgets)) {
    const seed = { name: foreign.name, selector: foreign.spec.selector, foreign };
    const pods = members.selectedBy(seed.selector);
    const rival = pods.map((pod) => taken.get(pod)).find(Boolean);
    add({ ...seed, pods, obstacle: rival && `it shares pods with the zone budget ${rival}` });
  }
  for (const [pod, recipe] of recipes)
    if (recipe && !taken.has(pod)) addIfFree({ name: recipe.name, selector: { matchLabels: recipe.matchLabels } });
  for (const each of largestFirst(builtIn)) {
    const { name, spec } = each.budget;
    if (each.pods.length === 0) subjects.push({ name, selector: spec.selector, pods: [], builtIn: [each] });
    else if (members.areWhole(each.pods)) addIfFree({ name, selector: spec.selector });
  }
  for (const workload of members.workloadsOf(members.pods)) {
    const { name, fleets, pods } = workload;
    const isReplicated = members.spreadOf(pods).pods > 1 || survey.overlapping.has(fleets[0]?.owner?.uid ?? '');
    if (pods.every((pod) => taken.has(pod)) || !(isReplicated || pods.some((pod) => budgetsOf.has(pod)))) continue;
    const selector = members.selectorOf(workload);
    const isExact = isFree(pods) && members.selectedBy(selector).length === pods.length;
    add({
      name,
      selector,
      pods,
      obstacle: isExact ? undefined : 'no selector picks out its pods alone. Give them a label of their own',
    });
  }
  return subjects.sort((left, right) => naturally(left.name, right.name));
}
