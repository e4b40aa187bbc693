import { Collection } from '../kube/collection.js';
import type { InformerSet } from '../kube/informer-set.js';
import { ZONE_ROLLOUTS } from '../kube/resources.js';
import { trimRollout, type Rollout } from '../rollout/schema.js';
import type { Screen } from '../runtime/screen.js';
import { naturally, printable } from '../runtime/text.js';

export interface RolloutReport {
  namespace: string;
  name: string;
  phase: string;
  progress?: string;
  message?: string;
}

/** Gives the function that reports them as they stand. */
export function watchRollouts(watches: InformerSet, namespace: string | undefined): () => RolloutReport[] {
  const rollouts = new Collection<Rollout>();
  watches.add({ resource: ZONE_ROLLOUTS, namespace, into: rollouts, trim: trimRollout, absentOn: [403, 404] });
  return () =>
    [...rollouts.all()]
      .sort((left, right) => naturally(left.namespace, right.namespace) || naturally(left.name, right.name))
      .map(({ namespace, name, status: { phase = 'not seen by Zonewarden yet', progress, conditions } }) => ({
        namespace,
        name,
        phase,
        progress,
        message: phase === 'Complete' ? undefined : conditions?.find(({ type }) => type === 'Progressing')?.message,
      }));
}

export function drawRollout({ namespace, name, phase, progress, message }: RolloutReport, screen: Screen): string[] {
  const summary = printable(progress ? `${phase}, ${progress} pods updated` : phase);
  return [
    `${screen.paint('bold', `rollout ${namespace}/${name}`)}: ${summary}`,
    ...(message ? [`  ${printable(message)}`] : []),
  ];
}
