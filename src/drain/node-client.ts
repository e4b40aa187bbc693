import type { V1Node } from '@kubernetes/client-node';
import { hasCode, ignoring, isTransient, type KubeClient } from '../kube/client.js';
import { identityOf, type Identity, type KubeObject, type Wire } from '../kube/identity.js';
import { NODES, pathOf, PODS } from '../kube/resources.js';
import { jittered, pause, type Clock } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { trimNode, type Node } from '../topology/node.js';
import { fingerprint, hasOthersCordon, PROGRESS_KEY, progressOf, type Awaited, type Progress } from './progress.js';

const RETRY_MS = 500;
// Outlasts the restart of an API server.
const GIVE_UP_MS = 120_000;

interface Change {
  progress: Progress;
  unschedulable?: boolean;
}

function opened(progress: Progress): Change {
  return { unschedulable: false, progress: { ...progress, ownsCordon: false } };
}

/** A drain's calls about nodes. The cordon and the record of whose it is always change in one write. */
export class NodeClient {
  constructor(
    private readonly client: KubeClient,
    private readonly selector: string,
    private readonly signal: AbortSignal,
    private readonly clock: Clock,
  ) {}

  cordon(node: Node, awaited: Awaited[]): Promise<Node | undefined> {
    return this.update(node, 'cordon', (live) => ({
      unschedulable: true,
      progress: { selector: this.selector, ownsCordon: !hasOthersCordon(live), awaited },
    }));
  }

  /** With `mayReturn`, a node that is Ready and under our cordon is uncordoned in the same write. */
  markFinished(node: Node, command: string | undefined, mayReturn: boolean): Promise<Node | undefined> {
    const finished = { at: new Date(this.clock.wallTime()).toISOString(), command: fingerprint(command) };
    return this.update(node, 'update', (live) => {
      const progress = { ...this.progressOn(live), finished };
      return mayReturn && progress.ownsCordon && !live.isDown ? opened(progress) : { progress };
    });
  }

  uncordon(node: Node): Promise<Node | undefined> {
    return this.update(node, 'uncordon', (live) => opened(this.progressOn(live)));
  }

  async forget({ name }: Identity): Promise<void> {
    const patch = { metadata: { annotations: { [PROGRESS_KEY]: null } } };
    await this.persist(`annotate node ${name}`, () =>
      this.client.mergePatch(pathOf(NODES, '', name), patch).catch(ignoring(404)),
    );
  }

  /** Read live, since the watch may not have brought the last pod to arrive. */
  podsOn({ name }: Identity): Promise<Identity[]> {
    return this.persist(`list the pods of node ${name}`, async () =>
      (await this.client.list<KubeObject>(pathOf(PODS), { fieldSelector: `spec.nodeName=${name}` })).map(identityOf),
    );
  }

  private progressOn(node: Node): Progress {
    return progressOf(node) ?? { selector: this.selector, ownsCordon: false, awaited: [] };
  }

  /** Gives the node as written, or nothing if it has gone. It is read again only if it has changed since `known`. */
  private update(known: Node, verb: string, change: (live: Node) => Change): Promise<Node | undefined> {
    const path = pathOf(NODES, '', known.name);
    let attempts = 0;
    return this.persist(`${verb} node ${known.name}`, async () => {
      const live =
        attempts++ === 0 ? known : await this.client.find<Wire<V1Node>>(path).then((raw) => raw && trimNode(raw));
      if (live?.uid !== known.uid) return undefined;
      const { progress, unschedulable } = change(live);
      const annotations = { [PROGRESS_KEY]: JSON.stringify(progress) };
      const patch = { metadata: { resourceVersion: live.resourceVersion, annotations }, spec: { unschedulable } };
      const written = await this.client.mergePatch<Wire<V1Node>>(path, patch).catch(ignoring(404));
      return written && trimNode(written);
    });
  }

  // It tries even after an interruption, so that a command that has just succeeded is recorded.
  private async persist<T>(what: string, call: () => Promise<T>): Promise<T> {
    const deadline = this.clock.now() + GIVE_UP_MS;
    for (;;) {
      try {
        return await call();
      } catch (error) {
        const isConflict = hasCode(error, 409);
        const mayPass = isConflict || (isTransient(error) && !this.signal.aborted);
        if (!mayPass || this.clock.now() > deadline) throw new Error(`cannot ${what}: ${messageOf(error)}`);
        await pause(this.clock, jittered(isConflict ? RETRY_MS / 10 : RETRY_MS), this.signal);
      }
    }
  }
}
