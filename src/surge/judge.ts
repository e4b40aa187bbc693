import { isDeepStrictEqual } from 'node:util';
import { labelValue, type Labels } from '../kube/selector.js';
import { printable, truncate } from '../runtime/text.js';
import { MODE_LABEL, MODES, waiverAnnotation, type Mode, type RuleId } from './names.js';
import { Placement } from './placement.js';
import type { Finding, Rule, Situation } from './rule.js';
import { antiAffinitySurge } from './rules/anti-affinity-surge.js';
import { controlPlaneLastCopy } from './rules/control-plane-last-copy.js';
import { hostPortSurge } from './rules/host-port-surge.js';
import { rwoVolumeSurge } from './rules/rwo-volume-surge.js';
import type { Policy } from './settings.js';
import type { Subject } from './subject.js';
import type { View } from './view.js';

export const RULES: readonly Rule[] = [hostPortSurge, rwoVolumeSurge, antiAffinitySurge, controlPlaneLastCopy];

export interface Case {
  subject: Subject;
  previous?: Subject;
  view: View;
  policy: Policy;
  /** Newer than the view's, if given. */
  namespaceLabels?: Labels;
  isViewStale?: boolean;
}

export interface Verdict extends Pick<Finding, 'problem' | 'fix' | 'field'> {
  rule: RuleId;
  result: 'refused' | 'warned' | 'waived' | 'unjudged';
  /** Why a hang is not refused, the reason given for a waiver, or why an attempt at either did not count. */
  note?: string;
}

const MOST_REASON_CHARACTERS = 256;

function situationOf(subject: Subject, view: View, previous?: Subject): Situation {
  return { subject, previous, view, placement: new Placement(subject, view) };
}

/** Why a hang is let through, if it is. */
function leniency(rule: Rule, finding: Finding, mode: Mode, about: Case): string | undefined {
  const { subject, previous, view, policy } = about;
  if (mode === 'warn') return 'warn mode';
  if (about.isViewStale) return 'stale view';
  const awaitsNode = ({ restsOnNodeCount }: Finding): boolean => policy.autoscaling && restsOnNodeCount === true;
  if (awaitsNode(finding)) return 'unless a node is added';
  if (!previous) return undefined;
  const before = rule.check(situationOf(previous, view));
  if (before?.outlook === 'hangs' && !awaitsNode(before)) return 'not new';
  const rollout = ({ strategy, podLabels, podAnnotations, pod }: Subject): unknown => [
    strategy,
    podLabels,
    podAnnotations,
    pod,
  ];
  return isDeepStrictEqual(rollout(subject), rollout(previous)) ? 'at this scale' : undefined;
}

/** What each rule says of a workload. The webhook and `check` both end here. */
export function judge(about: Case): Verdict[] {
  const { subject, previous, view, policy } = about;
  if (subject.isBeingDeleted) return [];
  const namespaceLabels = about.namespaceLabels ?? view.neighbours.namespaced(subject.namespace).namespaceLabels;
  const label = labelValue(namespaceLabels, MODE_LABEL);
  const override = MODES.find((mode) => mode === label);
  const situation = situationOf(subject, view, previous);

  return RULES.flatMap((rule): Verdict[] => {
    const mode = override ?? policy.rules[rule.id] ?? policy.mode;
    const finding = mode === 'off' ? undefined : rule.check(situation);
    if (!finding) return [];
    const { problem, fix, field } = finding;
    const say = (result: Verdict['result'], note?: string): Verdict[] => [
      { rule: rule.id, result, problem, fix, field, note },
    ];
    const reason = labelValue(subject.annotations, waiverAnnotation(rule.id))?.trim();
    if (reason) return say('waived', truncate(reason, MOST_REASON_CHARACTERS));
    if (finding.outlook !== 'hangs') return say(finding.outlook === 'risky' ? 'warned' : 'unjudged');
    const excuse = leniency(rule, finding, mode, about);
    if (excuse) return say('warned', excuse);
    if (reason === '') return say('refused', `${waiverAnnotation(rule.id)} needs a reason`);
    const isMisspelt = label !== undefined && !override;
    return say('refused', isMisspelt ? `the label ${MODE_LABEL} must be enforce, warn or off` : undefined);
  });
}

/** Past the limit it is the problem that is cut short, never the fix. */
export function describeVerdict({ rule, problem, fix, note }: Verdict, mostCharacters = Infinity): string {
  const ending = `${note ? ` (${note})` : ''}. ${fix}`;
  return truncate(printable(`${rule}: ${problem}`), mostCharacters - ending.length) + ending;
}
