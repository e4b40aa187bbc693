import { isDeepStrictEqual } from 'node:util';
import { Type, type Static } from 'typebox';
import { stringMap, type Definition } from '../kube/definition.js';
import { identityOf, type Identity, type KubeObject } from '../kube/identity.js';
import { ZONE_LEDGERS } from '../kube/resources.js';

export const LEDGER_NAME = 'zonewarden';
// etcd refuses objects over 1.5 MiB.
export const MOST_LEDGER_BYTES = 1024 * 1024;

const text = (description: string): ReturnType<typeof Type.String> => Type.String({ description });

const OwnerSchema = Type.Object(
  {
    apiVersion: text("The owner's API version."),
    kind: text("The owner's kind."),
    name: text("The owner's name."),
    uid: text("The owner's UID."),
    generation: Type.Optional(Type.Integer({ description: 'Its generation at the approval.' })),
    wanted: Type.Optional(Type.Integer({ description: 'How many pods it wanted at the approval.' })),
    firstOrdinal: Type.Optional(Type.Integer({ description: "A StatefulSet's first ordinal at the approval." })),
  },
  { description: 'What replaces the pod: the Deployment, rather than its ReplicaSet.' },
);

const ReservationSchema = Type.Object({
  approval: text('New for every approval, so that a retry changes the ledger too.'),
  approvedAt: text("The time of the approval on the API server's clock."),
  requestedBy: Type.Optional(text('The user who asked.')),
  name: text("The pod's name."),
  uid: text("The pod's UID."),
  podVersion: text("The pod's resourceVersion. An older view cannot settle this reservation."),
  budgetVersion: text('The newest resourceVersion among the budgets that selected the pod.'),
  labels: stringMap("The pod's labels."),
  hadBeenReady: Type.Boolean({ description: 'Whether the pod had ever been Ready.' }),
  wasUnavailable: Type.Optional(
    Type.Boolean({ description: 'The pod was unavailable already, so the eviction caused no loss.' }),
  ),
  heldScaleDown: Type.Optional(
    Type.Boolean({ description: 'The pod was surplus, but its StatefulSet was holding the scale-down.' }),
  ),
  node: Type.Optional(text("The pod's node, if it had one.")),
  zones: stringMap("The node's value for each budget's topology key."),
  copies: Type.Optional(stringMap("By budget and source: the size of the pod's largest group, and then its peers.")),
  owner: Type.Optional(OwnerSchema),
  controllerUid: Type.Optional(text("The UID of the pod's direct controller, where that is not the owner.")),
});

const ofBudget = {
  budget: text("The budget's name."),
  partition: Type.Optional(text("The value of the budget's partitionKey.")),
};

const TurnSchema = Type.Object({
  id: text('New for every turn.'),
  ...ofBudget,
  zone: text('The zone that has waited long enough to go next.'),
});

const RecoverySchema = Type.Object({
  id: text('New each time that the zone recovers.'),
  ...ofBudget,
  zone: text('The zone that is or was disrupted.'),
  recoveredAt: Type.Optional(text('When it recovered. Absent while it is still disrupted.')),
});

const OpeningSchema = Type.Object({
  budget: Type.Optional(ofBudget.budget),
  partition: ofBudget.partition,
  owner: Type.Optional(text("Where the pods have no budget: their owner's UID.")),
  zone: text('The zone.'),
  pods: text('The ends of the UIDs of the pods that it covers, separated by spaces.'),
  closedPolicies: Type.Optional(
    Type.Array(Type.String(), { description: 'The policies that were outside their windows when it began.' }),
  ),
});

const SpecSchema = Type.Object(
  {
    reservations: Type.Array(ReservationSchema, {
      default: [],
      description: 'Approved evictions whose loss is not made good yet.',
    }),
    turns: Type.Array(TurnSchema, {
      default: [],
      description: 'Zones that go next. At most one for each partition of a budget.',
    }),
    recoveries: Type.Optional(
      Type.Array(RecoverySchema, { description: 'Zones that are held for their settleSeconds or checks.' }),
    ),
    openings: Type.Optional(
      Type.Array(OpeningSchema, { description: 'Zones that may carry on past a closed window or a failing check.' }),
    ),
    releases: Type.Optional(Type.Integer({ description: 'How many writes have taken reservations out.' })),
    settledVersion: Type.Optional(
      text('A replica whose view of pods is older than this approves nothing, since pods may have changed zone.'),
    ),
  },
  { description: 'The record of approvals.' },
);

export type Reservation = Static<typeof ReservationSchema>;
export type Opening = Static<typeof OpeningSchema>;
export type Turn = Static<typeof TurnSchema>;
export type Recovery = Static<typeof RecoverySchema>;
export type LedgerSpec = Static<typeof SpecSchema>;

/** With an empty `resourceVersion`, the ledger does not exist yet. */
export interface Ledger extends Identity {
  spec: LedgerSpec;
}

export function trimLedger(raw: KubeObject & { spec: LedgerSpec }): Ledger {
  return { spec: raw.spec, ...identityOf(raw) };
}

export function emptyLedger(namespace: string): Ledger {
  return { namespace, name: LEDGER_NAME, uid: '', resourceVersion: '', spec: { reservations: [], turns: [] } };
}

/** Whether the new reservation says all that the old one did: a retry, or a successor in the same zone. */
export function supersedes(next: Reservation, old: Reservation): boolean {
  if (next.name !== old.name) return false;
  return next.uid === old.uid || isDeepStrictEqual([next.zones, next.labels], [old.zones, old.labels]);
}

/** Whether it is certain that no eviction of a pod of this name was approved between two versions of a ledger. */
export function isUntouched(name: string, before: Ledger, after: Ledger): boolean {
  const approvals = ({ spec }: Ledger): string[] =>
    spec.reservations.filter((reservation) => reservation.name === name).map(({ approval }) => approval);
  const isSameLedger = before.uid === after.uid || before.uid === '';
  return (
    isSameLedger &&
    before.spec.releases === after.spec.releases &&
    isDeepStrictEqual(approvals(before), approvals(after))
  );
}

export const LEDGER_DEFINITION: Definition = {
  resource: ZONE_LEDGERS,
  description:
    "A ZoneLedger is Zonewarden's record of the evictions that it has approved in a namespace. Only Zonewarden " +
    'writes it.',
  spec: SpecSchema,
  columns: [],
  rules: [{ rule: `self.metadata.name == '${LEDGER_NAME}'`, message: `the one ledger is named ${LEDGER_NAME}` }],
};
