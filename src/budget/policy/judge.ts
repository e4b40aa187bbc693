// The one answer to "may this pod go?". It has no side effects: ledger writes, claims and releases are the webhook's.
import { isAvailable } from '../../topology/availability.js';
import { isLeaving, type Pod } from '../../topology/pod.js';
import { UNLABELLED, zoneOf, ZONE_LABEL } from '../../topology/zone.js';
import { Ahead, type JudgeView } from './ahead.js';
import { byBuiltInBudget, withholdsRelease } from './built-in-budget.js';
import { byCopies } from './copies.js';
import { judges, type Ask, type Case } from './eviction.js';
import { judgeBlind } from './fail-safe.js';
import { cautionOn } from './floor.js';
import { overrideOf } from './override.js';
import { byPolicy, isGoverned, zoneUnder } from './policies.js';
import { byReplacement, isSpare, replacesFirst, whyStuck } from './replace-first.js';
import { byBudget } from './rule.js';
import { scaleDownOf } from './scale-down.js';
import { conclude, type Cause, type Judgement, type Obstacle } from './verdict.js';

export function judge(view: JudgeView, asked: Pod, ask: Ask): Judgement {
  const { topology } = view;
  const { as, deletedBy, isUnguarded, ahead = new Ahead(view) } = ask;
  const isRequest = as === 'evict' || as === 'delete';
  if (isRequest && isLeaving(asked)) return { obstacles: [], warnings: [], room: Infinity, censuses: [] };
  const snapshot = ahead.snapshot(asked.namespace);
  if (snapshot.excess && !isUnguarded) return judgeBlind(view, asked, asked, deletedBy, 'OverLimit', snapshot.excess);

  const cached = topology.pods.get(asked.namespace, asked.name);
  const isLost = isRequest || (cached?.uid === asked.uid && cached.node === asked.node && !isLeaving(cached));
  const pod = !asked.ready && (ahead.isRecovered || isLeaving(asked)) ? { ...asked, ready: true } : asked;
  const censuses = isUnguarded ? [] : snapshot.censuses.filter((census) => census.selects(pod));
  const parts = censuses.map((census) => ahead.counted(census).partOf(pod));
  const override = isUnguarded ? undefined : overrideOf(view, pod);
  const judging = override ? [] : parts.filter(({ budget }) => judges(budget, deletedBy));
  const isUp = isLost && !override && (ahead.isRecovered || isAvailable(topology, pod));
  const replacer = judging.find(({ budget }) => replacesFirst(topology, budget, pod, ask.canOverlap));
  const stuck = replacer && whyStuck(topology, pod);
  const isReplacing =
    isUp && as !== 'command' && ask.canOverlap !== false && ((replacer !== undefined && !stuck) || isSpare(view, pod));
  const given: Case = { view, pod, snapshot, isLost, isReplacing, ...ask, ahead };
  const isScaledAway = scaleDownOf(given) === 'underWay';

  const objections: Obstacle[] = [];
  let room = Infinity;
  const hear = (answer: number | Cause, from: Omit<Obstacle, keyof Cause>): void => {
    if (typeof answer === 'object') objections.push({ lasting: false, ...answer, ...from });
    else if (from.source !== 'budget' || from.budget?.spec.enforcement === 'Enforce') room = Math.min(room, answer);
  };
  for (const policy of pod.ready && !isUnguarded ? ahead.policies(pod.namespace) : []) {
    const zone = zoneUnder(view, policy, pod);
    if (isGoverned(policy, pod)) hear(byPolicy(given, policy, zone, parts), { source: 'policy', policy, zone });
  }
  for (const part of isScaledAway ? [] : judging) {
    const [{ budget, partition }, zone] = [part, part.zoneOf(pod)];
    const [from, byZone] = [{ source: 'budget' as const, budget, partition, zone }, byBudget(given, part, zone)];
    hear(byZone, from);
    const whole = part.checks.copies && censuses[parts.indexOf(part)];
    if (whole && typeof byZone === 'number') hear(byCopies(given, whole), from);
  }
  const speaker = replacer ?? parts.find(({ budget }) => budget.spec.enforcement === 'Enforce') ?? parts[0];
  const [budget, zone] = [speaker?.budget, speaker?.zoneOf(pod) ?? zoneOf(topology, ZONE_LABEL, pod) ?? UNLABELLED];
  if (isReplacing && isRequest) hear(byReplacement(given), { source: 'replacement', budget, zone });
  else if (stuck && objections.some((each) => each.budget === budget))
    hear({ reason: 'ReplacingFirst', stuck }, { source: 'replacement', budget, zone });
  if (as === 'evict')
    hear(byBuiltInBudget(given, objections.some(withholdsRelease)), { source: 'builtInBudget', budget, zone });

  const judgement = conclude(objections, override, parts);
  const takesPlace = !isReplacing && !isScaledAway && pod.node !== undefined;
  const mayGo = judgement.obstacles.length === 0;
  const cautions = mayGo && takesPlace && isUp ? parts.flatMap((part) => cautionOn(part, pod) ?? []) : [];
  return { cautions, isReplacing, ...judgement, room: mayGo ? room : 0, censuses: takesPlace ? censuses : [] };
}
