// Divides a namespace's pods into the groups that would each get a budget.
import type { LabelSelector } from '../kube/selector.js';
import { entryOf, groupBy } from '../runtime/maps.js';
import { naturally } from '../runtime/text.js';
import type { Pod } from '../topology/pod.js';
import { nodeKeyIn } from '../topology/zone.js';
import type { ForeignBudget } from './foreign.js';
import type { Members } from './members.js';
import type { Fit } from './recipes.js';
import type { PodBudget } from './survey.js';

export interface Subject {
  name: string;
  selector: LabelSelector | undefined;
  pods: Pod[];
  /** The built-in budgets that select any of its pods, each with all that it selects. */
  builtIn: { budget: PodBudget; pods: Pod[] }[];
  foreign?: ForeignBudget;
  fit?: Fit;
  /** Where the application names its own zones. */
  zoneLabel?: string;
  /** Why it can have no budget of its own, whatever its spread. */
  obstacle?: string;
}

type Seed = Pick<Subject, 'name' | 'selector' | 'foreign' | 'zoneLabel' | 'obstacle'> & { pods?: Pod[] };

// Two releases in one namespace may each have a rollout group of the same name.
const GROUP_KEYS = ['rollout-group', 'app.kubernetes.io/instance', 'app.kubernetes.io/name', 'release'];

/** Each pod goes to the first that selects it: a zone budget, a rollout group, a known system, a built-in budget, its workload. */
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

  const subjects: Subject[] = [];
  const taken = new Map<Pod, string>();
  const isFree = (pods: readonly Pod[]): boolean => pods.every((pod) => !taken.has(pod));
  const add = ({ pods = [], ...seed }: Seed): void => {
    const fits = pods.map(({ uid }) => survey.fits.get(uid));
    // In mid-rollout, only some may have the port.
    const fit = fits.every((each) => each?.recipe === fits[0]?.recipe)
      ? (fits.find((each) => !each?.httpGet) ?? fits[0])
      : undefined;
    subjects.push({ ...seed, pods, fit, builtIn: [...new Set(pods.flatMap((pod) => budgetsOf.get(pod) ?? []))] });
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
    const zoneLabel = foreign.kind.zonesAreStatefulSets ? members.zoneLabelOf(pods) : undefined;
    add({ ...seed, pods, zoneLabel, obstacle: rival && `it shares pods with the zone budget ${rival}` });
  }
  const grouped = members.pods.filter(({ labels, owner }) => labels['rollout-group'] && owner?.kind === 'StatefulSet');
  for (const pods of groupBy(grouped, ({ labels }) => GROUP_KEYS.map((key) => labels[key]).join()).values()) {
    const [zoneLabel, labels] = [members.zoneLabelOf(pods), pods[0]?.labels ?? {}];
    const name = [labels['app.kubernetes.io/instance'], labels['rollout-group']].filter(Boolean).join('-');
    const selector = members.selectorOf({ fleets: members.fleetsOf(pods), pods });
    if (zoneLabel && members.selectedBy(selector).length === pods.length) addIfFree({ name, selector, zoneLabel });
  }
  for (const pod of members.pods) {
    const { matchLabels } = survey.fits.get(pod.uid) ?? {};
    if (matchLabels && !taken.has(pod))
      addIfFree({ name: Object.values(matchLabels)[0] ?? '', selector: { matchLabels } });
  }
  for (const each of largestFirst(builtIn)) {
    const { name, spec } = each.budget;
    if (each.pods.length === 0) subjects.push({ name, selector: spec.selector, pods: [], builtIn: [each] });
    else if (members.areWhole(each.pods) && !nodeKeyIn(spec.selector)) addIfFree({ name, selector: spec.selector });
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
