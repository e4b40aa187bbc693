import { ZONE_BUDGETS } from '../kube/resources.js';
import { listSome, naturally } from '../runtime/text.js';
import { evidenceOf, type Evidence } from './evidence.js';
import { Members, type Spread } from './members.js';
import { propose, type Proposal, type Spec } from './propose.js';
import { subjectsOf, type Subject } from './subjects.js';
import type { Survey } from './survey.js';
import { overlap, roomOf, wavesByZone, wavesUnder } from './waves.js';

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { namespace: string; name: string };
  spec: Spec;
}

export interface Finding extends Spread {
  namespace: string;
  name: string;
  workloads: string[];
  builtInBudgets: string[];
  evidence: Evidence;
  wavesToday: number | 'never';
  /** Absent where nothing is proposed. With copies it is the fewest. */
  wavesProposed?: number | 'never';
  /** Of each budget that can never allow an eviction. */
  warnings: string[];
  budgets: Manifest[];
  /** The built-in budgets to delete, once the first step's conditions are True. */
  remove: string[];
  /** What to do beside applying the budgets, or why there are none. */
  advice: string[];
}

function finite(waves: number): number | 'never' {
  return Number.isFinite(waves) ? waves : 'never';
}

function warningsOn(members: Members, { builtIn }: Subject): string[] {
  const names = listSome(builtIn.map(({ budget }) => budget.name));
  return [
    ...(overlap(builtIn)
      ? [`PodDisruptionBudgets ${names} overlap, so they can never allow an eviction of the pods that they share.`]
      : []),
    ...builtIn
      .filter(({ budget, pods }) => pods.length > 0 && roomOf(members, budget, pods) === 0)
      .map(({ budget }) => `PodDisruptionBudget ${budget.name} can never allow an eviction.`),
  ];
}

function adviceOn({ foreign, fit }: Subject, { budgets, remove, keep, notes }: Proposal): string[] {
  const conditions = [
    'Enforced',
    'FailsClosed',
    'PodsSelected',
    ...(budgets.some(({ spec }) => spec.copies) ? ['CopiesKnown'] : []),
    ...(budgets.some(({ spec }) => spec.checks) ? ['ChecksPassing'] : []),
  ];
  const when = `once kubectl describe zdb shows ${conditions.join(', ')} and OwnersCounted as True`;
  const { kind, apiVersion } = foreign?.kind.resource ?? {};
  return [
    ...notes,
    ...(remove.length > 0 ? [`Remove PodDisruptionBudget ${remove.join(', ')} ${when}, and not before.`] : []),
    ...(remove.length > 0 && fit?.recipe.removal ? [`To keep it from coming back, ${fit.recipe.removal}.`] : []),
    ...(foreign ? [`Remove ${kind} ${foreign.name} of ${apiVersion} ${when}.`] : []),
    ...keep.map((name) => `Keep PodDisruptionBudget ${name}: it guards what this budget does not.`),
  ];
}

function findingsIn(members: Members, zoneAware: ReadonlySet<string>): Finding[] {
  const { namespace, survey } = members;
  const names = new Set(survey.zoneBudgets.filter((budget) => budget.namespace === namespace).map(({ name }) => name));
  const manifestOf = ({ name: wanted, spec }: Proposal['budgets'][number]): Manifest => {
    // A label value or a built-in budget's name may be no name for a custom resource.
    const base =
      wanted
        .toLowerCase()
        .replace(/[^a-z0-9]+/g, '-')
        .slice(0, 200)
        .replace(/^-|-$/g, '') || 'budget';
    let name = base;
    for (let suffix = 2; names.has(name); suffix++) name = `${base}-${suffix}`;
    names.add(name);
    return { apiVersion: ZONE_BUDGETS.apiVersion, kind: ZONE_BUDGETS.kind, metadata: { namespace, name }, spec };
  };
  return subjectsOf(members).map((subject) => {
    const { name, pods, builtIn, foreign, selector = {} } = subject;
    const spread = members.spreadOf(pods, subject.zoneLabel);
    const owners = members.fleetsOf(pods).map(({ owner }) => `${namespace}/${owner?.name}`);
    // Vouching for one workload says nothing of others under the same budget.
    const isVouchedFor =
      zoneAware.has(`${namespace}/${name}`) || (pods.length > 0 && owners.every((each) => zoneAware.has(each)));
    const evidence = evidenceOf(members, subject, isVouchedFor);
    const conversion = foreign?.kind.convert(foreign.spec, members.sizesOf(pods));
    const theirs = conversion && 'spec' in conversion && !conversion.spec.enforcement ? conversion.spec : undefined;
    const isForbidden = theirs?.maxUnavailable === 0;
    const byZone =
      theirs || survey.zoneBudgets.some((budget) => budget.namespace === namespace && budget.name === name);
    const finding = {
      namespace,
      name,
      workloads: members
        .fleetsOf(pods)
        .map(({ owner }) => (owner ? `${owner.kind}/${owner.name}` : 'bare pods'))
        .sort(naturally),
      builtInBudgets: builtIn.map(({ budget }) => budget.name),
      evidence,
      ...spread,
      wavesToday: finite(
        Math.max(
          wavesUnder(members, builtIn),
          byZone ? wavesByZone(members, pods, [{ selector, maxUnavailable: '100%', ...theirs }]) : 0,
        ),
      ),
      warnings: [
        ...warningsOn(members, subject),
        ...(isForbidden ? [`Its zone budget ${name} can never allow an eviction.`] : []),
      ],
    };
    const proposal = propose(members, subject, evidence);
    if ('refusal' in proposal)
      return { ...finding, budgets: [], remove: [], advice: [`Nothing is proposed: ${proposal.refusal}.`] };
    const { waves, budgets, remove } = proposal;
    return {
      ...finding,
      wavesProposed: finite(waves),
      budgets: budgets.map(manifestOf),
      remove,
      advice: adviceOn(subject, proposal),
    };
  });
}

export function findingsOf(survey: Survey, zoneAware: readonly string[] = []): Finding[] {
  const budgeted = [...survey.builtInBudgets, ...survey.foreignBudgets].map(({ namespace }) => namespace);
  const namespaces = [...new Set([...survey.topology.pods.namespaces(), ...budgeted])].sort(naturally);
  const findings = namespaces.flatMap((namespace) => findingsIn(new Members(survey, namespace), new Set(zoneAware)));
  const names = findings.flatMap(({ namespace, name, workloads }) =>
    [name, ...workloads].map((each) => `${namespace}/${each.split('/').at(-1)}`),
  );
  const stray = zoneAware.find((each) => !names.includes(each));
  if (stray !== undefined)
    throw new Error(`--zone-aware ${stray} is no workload in the table. Give it as NAMESPACE/NAME`);
  return findings;
}
