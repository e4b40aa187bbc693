// A container that a probe has killed may exit with 0, and its status then reads as a clean exit. Only Events tell.
import type { CoreV1Event } from '@kubernetes/client-node';
import { ignoring, type KubeClient } from '../kube/client.js';
import type { Identity, Wire } from '../kube/identity.js';
import { EVENTS, pathOf } from '../kube/resources.js';
import type { Exit, ExitedContainer } from './exits.js';

/** The kubelet soon drops a crash loop's Events, so an earlier kill has to speak for the later ones. */
export async function wasKilledByProbe(
  client: KubeClient,
  { namespace, uid }: Identity,
  container: string,
): Promise<boolean> {
  const fieldSelector = `involvedObject.uid=${uid},reason=Killing`;
  const events = await client
    .list<Wire<CoreV1Event>>(pathOf(EVENTS, namespace), { fieldSelector })
    .catch(ignoring(403));
  return (events ?? []).some(({ message }) =>
    ['liveness', 'startup'].some((probe) => message?.includes(`Container ${container} failed ${probe} probe`)),
  );
}

export function withProbeKills(container: ExitedContainer): ExitedContainer {
  const judged = (exit: Exit): Exit =>
    exit.mayBeProbeKill ? { ...exit, isClean: false, mayBeProbeKill: false } : exit;
  const { earlierExit, lastExit } = container;
  return { ...container, earlierExit: earlierExit && judged(earlierExit), lastExit: judged(lastExit) };
}
