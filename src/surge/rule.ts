import type { RuleId } from './names.js';
import type { Placement } from './placement.js';
import type { FieldPath } from './ports.js';
import type { Subject } from './subject.js';
import type { View } from './view.js';

export interface Situation {
  subject: Subject;
  /** On an update, the workload as it was. */
  previous: Subject | undefined;
  placement: Placement;
  view: View;
  /** Whether another rule would have something to say if the workload surged. */
  objectsToSurge(): boolean;
}

export interface Finding {
  /** `unknown`: the manifests lack what it takes to tell. */
  outlook: 'hangs' | 'risky' | 'unknown';
  problem: string;
  fix: string;
  /** Where in the workload the cause is. */
  field: FieldPath;
  /** Another node would cure it. */
  restsOnNodeCount?: boolean;
}

export interface Rule {
  id: RuleId;
  summary: string;
  /** What it rests on changes by the minute, so it only warns unless it is itself set to more. */
  isAdvisory?: boolean;
  check(situation: Situation): Finding | undefined;
}

export const POD_SPEC: FieldPath = ['spec', 'template', 'spec'];
