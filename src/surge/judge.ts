import { isDeepStrictEqual } from 'node:util';
import { labelValue, type Labels } from '../kube/selector.js';
import { printable, truncate } from '../runtime/text.js';
import { MODE_LABEL, MODES, waiverAnnotation, type Mode, type RuleId } from './names.js';
import { cureFor, waysOut } from './remedies.js';
import type { Finding, Rule } from './rule.js';
import { controlPlaneLastCopy } from './rules/control-plane-last-copy.js';
import type { Policy } from './settings.js';
import { RULES, situationOf } from './situation.js';
import { type Pace, type Subject } from './subject.js';
import type { View } from './view.js';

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
  hangs?: boolean;
  /** In repair mode: the strategy that is to be applied. */
  repair?: Required<Pace>;
  /** For a refusal: what else would do, besides the fix. */
  waysOut?: string[];
}

const MOST_REASON_CHARACTERS = 256;

function modeOf({ id, isAdvisory }: Rule, { rules, mode }: Policy, label: Mode | undefined): Mode {
  const general = label ?? rules[id] ?? mode;
  if (!isAdvisory || general === 'off' || general === 'warn') return general;
  return rules[id] === 'enforce' || rules[id] === 'repair' ? general : 'warn';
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
    const mode = modeOf(rule, policy, override);
    const finding = mode === 'off' ? undefined : rule.check(situation);
    if (!finding) return [];
    const { problem, field } = finding;
    const fix = subject.strategy.isDoubling
      ? finding.fix.replace(/^Set maxSurge/, 'Use a plain canary with maxSurge')
      : finding.fix;
    const common = { rule: rule.id, problem, fix, field, hangs: finding.outlook === 'hangs' };
    const say = (result: Verdict['result'], note?: string): Verdict[] => [
      { ...common, result, note, waysOut: result === 'refused' ? waysOut(rule, finding, situation) : undefined },
    ];
    const reason = labelValue(subject.annotations, waiverAnnotation(rule.id))?.trim();
    if (reason) return say('waived', truncate(reason, MOST_REASON_CHARACTERS));
    if (finding.outlook !== 'hangs') return say(finding.outlook === 'risky' ? 'warned' : 'unjudged');
    // A hang that is not new is mended too.
    const mayRepair =
      mode === 'repair' &&
      rule !== controlPlaneLastCopy &&
      !leniency(rule, finding, mode, { ...about, previous: undefined });
    const repair = mayRepair ? cureFor(situation) : undefined;
    if (repair) return [{ ...common, result: 'warned', note: 'repair mode', repair }];
    const excuse = leniency(rule, finding, mode, about);
    if (excuse) return say('warned', excuse);
    if (reason === '') return say('refused', `${waiverAnnotation(rule.id)} needs a reason`);
    const isMisspelt = label !== undefined && !override;
    return say('refused', isMisspelt ? `the label ${MODE_LABEL} must be enforce, repair, warn or off` : undefined);
  });
}

/** Past the limit it is the problem that is cut short, never the fix. */
export function describeVerdict(
  { rule, problem, fix, note, waysOut: ways }: Verdict,
  mostCharacters = Infinity,
): string {
  const others = ways && mostCharacters === Infinity ? `. Or ${ways.join(', or ')}` : '';
  const ending = `${note ? ` (${note})` : ''}. ${fix}${others}`;
  return truncate(printable(`${rule}: ${problem}`), mostCharacters - ending.length) + ending;
}
