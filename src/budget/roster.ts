// The part of a budget's status that lets a new process tell a loss from an addition, and the zone of a pod that is gone.
import { createHash } from 'node:crypto';
import { Type, type Static } from 'typebox';
import { stringMap } from '../kube/definition.js';
import { entryOf } from '../runtime/maps.js';

const text = (description: string): Type.TString => Type.String({ description });

const location = {
  zone: text('The zone.'),
  labels: stringMap('The pod labels that the budget reads.'),
  replicaSet: Type.Optional(text('The ReplicaSet, where the owner has them.')),
};

const FleetSchema = Type.Object({
  owner: Type.Optional(
    Type.Object(
      { apiVersion: text('Its API version.'), kind: text('Its kind.'), name: text('Its name.'), uid: text('Its UID.') },
      { description: 'What replaces the pods. Absent for bare pods.' },
    ),
  ),
  served: Type.Array(Type.Object({ ...location, pods: text('Their names, separated by spaces.') }), {
    description: 'The pods that have been Ready and have not left.',
  }),
  vacancies: Type.Array(
    Type.Object({
      ...location,
      pod: text('The name of the pod that left.'),
      uid: text('Its UID.'),
      since: Type.Optional(text('When it left, if that is known.')),
      replacement: Type.Optional(text('The name of the pod that is starting in its place.')),
      isUnscheduled: Type.Optional(Type.Boolean({ description: 'That pod has no node yet.' })),
      tiedTo: Type.Optional(text('The UID of another pod that left. Only one of the two is a loss.')),
      isGuess: Type.Optional(Type.Boolean({ description: 'It left during an outage, and another may be the loss.' })),
    }),
    { description: 'The losses that are not made good yet.' },
  ),
  others: text(
    "The pods that have never been Ready and replace none, and a rollout's failed spares, separated by spaces.",
  ),
  isIncomplete: Type.Optional(Type.Boolean({ description: 'More pods are wanted than this accounts for.' })),
});

export const RosterSchema = Type.Object(
  {
    basis: text('A hash of the selector and the keys that the roster was made for.'),
    podsVersion: text('The resourceVersion of pods up to which it is complete.'),
    fleets: Type.Array(FleetSchema, { description: 'One entry for each owner.' }),
  },
  { description: 'Which pods have been Ready, and where. Without it, every pod that is not Ready counts as a loss.' },
);

export type Roster = Static<typeof RosterSchema>;
export type FleetRoster = Static<typeof FleetSchema>;

export function namesIn(list: string): string[] {
  return list.split(' ').filter(Boolean);
}

const bases = new WeakMap<object, string>();

export function basisOf(spec: {
  selector: object;
  topologyKey: string;
  partitionKey?: string;
  zoneLabel?: string;
}): string {
  const { selector, topologyKey, partitionKey, zoneLabel } = spec;
  return entryOf(bases, spec, () => {
    const basis = JSON.stringify([selector, zoneLabel ? { zoneLabel } : topologyKey, partitionKey]);
    return createHash('sha256').update(basis).digest('hex').slice(0, 12);
  });
}
