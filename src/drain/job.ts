// What a run, a zone of it, and a node of that have to hand.
import type { KubeClient } from '../kube/client.js';
import type { Node } from '../topology/node.js';
import type { Pod } from '../topology/pod.js';
import type { Comeback } from './comeback.js';
import type { Hold } from './hold.js';
import type { NodeClient } from './node-client.js';
import type { Group } from './plan.js';
import type { Awaited } from './progress.js';
import type { AwaitedWorkloads } from './recovery.js';
import type { Reporter } from './report.js';
import type { DrainView } from './view.js';
import type { Watchdog } from './watchdog.js';

export interface Run {
  client: KubeClient;
  view: DrainView;
  hold: Hold;
  watchdog?: Watchdog;
  nodeClient: NodeClient;
  recovery: AwaitedWorkloads;
  reporter: Reporter;
  signal: AbortSignal;
}

/** Nodes of one zone that go together. */
export interface Batch extends Group {
  /** No more than this many commands start until they have succeeded. */
  canary?: number;
  /** The run's nodes that come afterwards. */
  later: Node[];
}

/** A `lent` node is open again for a while, to take replacements. A `busy` one has a call or the command under way. */
export type Stage = 'queued' | 'evicting' | 'empty' | 'lent' | 'busy' | 'returning' | 'done' | 'failed';

export interface Job {
  /** As we last wrote it. */
  node: Node;
  stage: Stage;
  awaited: Awaited[];
  /** The UIDs of the pods that were there when it was cordoned, and the version at which the view has seen them all. */
  residents: Set<string>;
  podsVersion: string;
  pods: Pod[];
  /** Since when it has been waited for to be Ready again. */
  downSince?: number;
  comeback?: Comeback;
  /** Why it does not count as back yet. */
  absence?: string;
}
