// Why several pods of a workload may go together. A whole zone is safe only if no data has too many copies in it.
import { DEPLOYMENTS } from '../kube/resources.js';
import type { Pod } from '../topology/pod.js';
import type { Members } from './members.js';
import type { Subject } from './subjects.js';

export type Evidence = 'stateless' | 'copies' | 'majority' | 'own zones' | 'vouched for' | 'none';

export function isStateless(members: Members, pods: readonly Pod[]): boolean {
  const fleets = members.fleetsOf(pods);
  // One Deployment's pods share their claim. Several with a claim each, as in Rook, hold data of their own.
  if (fleets.length > 1 && fleets.some(({ owner }) => members.survey.withClaims.has(owner?.uid ?? ''))) return false;
  return fleets.every(({ owner }) => owner?.kind === DEPLOYMENTS.kind || owner?.kind === 'Rollout');
}

export function evidenceOf(members: Members, { pods, fit, zoneLabel }: Subject, isVouchedFor: boolean): Evidence {
  if (pods.length > 0 && isStateless(members, pods)) return 'stateless';
  if (zoneLabel) return 'own zones';
  if (fit?.recipe.evidence === 'majority' || (fit?.recipe.evidence && fit.httpGet)) return fit.recipe.evidence;
  return isVouchedFor ? 'vouched for' : 'none';
}

export function unlockFor({ namespace }: Members, { name, fit }: Subject): string {
  const { unlock = 'give it a budget with copies', evidence } = fit?.recipe ?? {};
  const flag = `run again with --zone-aware ${namespace}/${name}`;
  return fit?.recipe.unlock && !evidence
    ? `For more, ${unlock}, and ${flag}`
    : `For more, ${unlock}. Or, if it places its copies by zone, ${flag}`;
}
