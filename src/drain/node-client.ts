import { isDeepStrictEqual } from 'node:util';
import type { V1Node } from '@kubernetes/client-node';
import { hasCode, ignoring, isTransient, type KubeClient } from '../kube/client.js';
import { identityOf, type Identity, type KubeObject, type Wire } from '../kube/identity.js';
import { NODES, pathOf, PODS, LEASES } from '../kube/resources.js';
import { jittered, pause, type Clock } from '../runtime/clock.js';
import { forEachSettled } from '../runtime/concurrency.js';
import { messageOf } from '../runtime/errors.js';
import { trimNode, type Node } from '../topology/node.js';
import { CLAIM_KEY, claimOf, HeldError, readNodes, type Claim, type Holding, FinalError } from './claim.js';
import type { DrainOptions } from './options.js';
import {
  distinct,
  fingerprint,
  hasOthersCordon,
  isTouched,
  PROGRESS_KEY,
  progressOf,
  type Awaited,
  type Progress,
} from './progress.js';

const RETRY_MS = 500;
// Outlasts the restart of an API server.
const GIVE_UP_MS = 120_000;

export const WRITES_AT_ONCE = 8;

/** `null` removes an annotation. */
interface Change {
  progress?: Progress | null;
  claim?: Claim | null;
  unschedulable?: boolean;
}

function opened(progress: Progress): Change {
  return { unschedulable: false, progress: { ...progress, ownsCordon: false, afterCommand: undefined } };
}

/**
 * A drain's calls about nodes. The cordon and the record of whose it is always change in one write, which is made only
 * to a version of the node that this run has claimed.
 */
export class NodeClient {
  constructor(
    private readonly client: KubeClient,
    private readonly clock: Clock,
    private readonly signal: AbortSignal = new AbortController().signal,
    /** `abort` and `cleanup` are no run, and may write to a node that none has. */
    private readonly own: { run?: string; selector: string } = { selector: '' },
  ) {}

  claim(node: Node, claim: Claim): Promise<Node | undefined> {
    return this.write(node, 'annotate', (live) => {
      const other = claimOf(live);
      // The view may be behind, and show a claim that we have removed.
      if (other && other.run !== claim.run && live !== node) throw new HeldError(other, [live]);
      return other ? undefined : { claim };
    });
  }

  /** One try. It tests the claim instead of the version, which the run's other writes keep changing. */
  async beat(node: Node, claim: Claim): Promise<'renewed' | 'lost' | 'gone'> {
    const live = await this.read(node);
    if (!live) return 'gone';
    if (claimOf(live)?.run !== claim.run) return 'lost';
    const key = `/metadata/annotations/${CLAIM_KEY.replace('/', '~1')}`;
    await this.client.jsonPatch(pathOf(NODES, '', node.name), [
      { op: 'test', path: key, value: live.annotations[CLAIM_KEY] },
      { op: 'replace', path: key, value: JSON.stringify(claim) },
    ]);
    return 'renewed';
  }

  /** Removes a dead run's claims. Its heartbeat goes first, so that it stops if it was only frozen. */
  async depose({ claim, nodes }: Holding): Promise<void> {
    const remove = (node: Node): Promise<unknown> =>
      this.write(node, 'annotate', (live) => {
        const now = claimOf(live);
        if (node === nodes[0] && !isDeepStrictEqual(now, claim)) throw new HeldError(now ?? claim, [live]);
        return now?.run === claim.run ? { claim: null } : undefined;
      });
    await forEachSettled(nodes.slice(0, 1), 1, remove);
    await forEachSettled(nodes.slice(1), WRITES_AT_ONCE, remove);
    if (claim.leaseNamespace && claim.run.startsWith('zonewarden-drain-'))
      await this.client.delete(pathOf(LEASES, claim.leaseNamespace, claim.run)).catch(() => undefined);
  }

  cordon(node: Node, awaited: Awaited[]): Promise<Node | undefined> {
    const { selector } = this.own;
    return this.update(node, 'cordon', (live) => ({
      unschedulable: true,
      progress: { selector, ownsCordon: !hasOthersCordon(live), awaited, isUntouched: !isTouched(live) },
    }));
  }

  /** Leaves with a node that is still to go what another node's pods are awaited for. */
  remember(node: Node, awaited: readonly Awaited[]): Promise<Node | undefined> {
    return this.update(node, 'annotate', (live) => {
      const progress = progressOf(live) ?? { ...this.progressOn(live), isUntouched: true, isQueued: true };
      return { progress: { ...progress, awaited: distinct([...progress.awaited, ...awaited]) } };
    });
  }

  /** The last word before a command starts. */
  markTouched(node: Node): Promise<Node | undefined> {
    return this.update(node, 'update', (live) => {
      if (!live.isCordoned) throw new FinalError('someone uncordoned it during the drain');
      return { progress: { ...this.progressOn(live), isUntouched: false, bootId: live.bootId ?? '' } };
    });
  }

  /** With no command to wait for, a node that is Ready and under our cordon is uncordoned in the same write. */
  markFinished(node: Node, { exec, uncordon }: DrainOptions, wasDown: boolean): Promise<Node | undefined> {
    const finished = { at: new Date(this.clock.wallTime()).toISOString(), command: fingerprint(exec) };
    return this.update(node, 'update', (live) => {
      const progress = { ...this.progressOn(live), finished };
      // A node that was down all along has lost nothing to the command.
      if (exec !== undefined)
        return { progress: wasDown && live.isDown ? progress : { ...progress, afterCommand: 'away' } };
      return uncordon && progress.ownsCordon && !live.isDown ? opened(progress) : { progress };
    });
  }

  uncordon(node: Node): Promise<Node | undefined> {
    return this.update(node, 'uncordon', (live) => opened(this.progressOn(live)));
  }

  record(node: Node, news: Partial<Progress>): Promise<Node | undefined> {
    return this.update(node, 'annotate', (live) => ({ progress: { ...this.progressOn(live), ...news } }));
  }

  /** Leaves alone a node that another run has taken. */
  release(node: Node, forgets: boolean): Promise<Node | undefined> {
    return this.write(node, 'annotate', (live) =>
      claimOf(live)?.run === this.own.run ? { claim: null, progress: forgets ? null : undefined } : undefined,
    );
  }

  forget(node: Node): Promise<Node | undefined> {
    return this.update(node, 'annotate', () => ({ claim: null, progress: null }));
  }

  /** Undoes a cordon that is the drain's, unless a command has touched the node. Such a node keeps its record. */
  abort(node: Node): Promise<Node | undefined> {
    return this.update(node, 'uncordon', (live) =>
      isTouched(live) ? undefined : { progress: null, unschedulable: progressOf(live)?.ownsCordon ? false : undefined },
    );
  }

  /** Read live, since the watch may not have brought the last pod to arrive. */
  podsOn({ name }: Identity): Promise<Identity[]> {
    return this.persist(`list the pods of node ${name}`, async () =>
      (await this.client.list<KubeObject>(pathOf(PODS), { fieldSelector: `spec.nodeName=${name}` })).map(identityOf),
    );
  }

  private progressOn(node: Node): Progress {
    return progressOf(node) ?? { selector: this.own.selector, ownsCordon: false, awaited: [] };
  }

  private async read({ name, uid }: Identity): Promise<Node | undefined> {
    const [live] = await readNodes(this.client, { fieldSelector: `metadata.name=${name}` });
    return live?.uid === uid ? live : undefined;
  }

  private update(known: Node, verb: string, change: (live: Node) => Change | undefined): Promise<Node | undefined> {
    return this.write(known, verb, (live) => {
      if (claimOf(live)?.run === this.own.run) return change(live);
      if (live === known) return undefined;
      throw new FinalError(`${claimOf(live)?.holder ?? 'someone'} has taken it from this run`);
    });
  }

  /** Gives the node as written, or nothing if it has gone. It is read again if `known` is old or calls for no change. */
  private write(known: Node, verb: string, change: (live: Node) => Change | undefined): Promise<Node | undefined> {
    let attempts = 0;
    const attempt = async (): Promise<Node | undefined> => {
      const live = attempts++ === 0 ? known : await this.read(known);
      const wanted = live && change(live);
      if (!wanted) return live === known ? attempt() : live;
      const { progress, claim, unschedulable } = wanted;
      const annotations = {
        [PROGRESS_KEY]: progress && JSON.stringify(progress),
        [CLAIM_KEY]: claim && JSON.stringify(claim),
      };
      const patch = { metadata: { resourceVersion: live.resourceVersion, annotations }, spec: { unschedulable } };
      const written = await this.client
        .mergePatch<Wire<V1Node>>(pathOf(NODES, '', known.name), patch)
        .catch(ignoring(404));
      return written && trimNode(written);
    };
    return this.persist(`${verb} node ${known.name}`, attempt);
  }

  // It tries even after an interruption, so that a command that has just succeeded is recorded.
  private async persist<T>(what: string, call: () => Promise<T>): Promise<T> {
    const deadline = this.clock.now() + GIVE_UP_MS;
    for (;;) {
      try {
        return await call();
      } catch (error) {
        if (error instanceof FinalError) throw error;
        const isConflict = hasCode(error, 409);
        const mayPass = isConflict || (isTransient(error) && !this.signal.aborted);
        if (!mayPass || this.clock.now() > deadline) throw new Error(`cannot ${what}: ${messageOf(error)}`);
        await pause(this.clock, jittered(isConflict ? RETRY_MS / 10 : RETRY_MS), this.signal);
      }
    }
  }
}
