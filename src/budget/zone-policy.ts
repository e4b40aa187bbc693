import { Type, type Static } from 'typebox';
import { conditionList, flag, labelKey, labelSelector, type Definition } from '../kube/definition.js';
import { trimSpecified, type Specified } from '../kube/identity.js';
import { ZONE_POLICIES } from '../kube/resources.js';
import { ZONE_LABEL } from '../topology/zone.js';
import { WindowsSchema } from './windows.js';

export const EnforcementSchema = Type.Enum(['Enforce', 'Warn'], {
  type: 'string',
  default: 'Enforce',
  description: 'Warn never refuses an eviction, and reports what Enforce would have refused.',
});

const SpecSchema = Type.Object(
  {
    namespaceSelector: labelSelector('The namespaces that it governs. An empty selector selects all.'),
    podSelector: Type.Optional(labelSelector('The pods that it governs there. The default is all.')),
    frozen: flag(false, 'No Ready pod may be evicted.'),
    windows: Type.Optional(WindowsSchema),
    onlyZones: Type.Optional(
      Type.Array(Type.String({ maxLength: 63 }), {
        maxItems: 64,
        description: 'If there are any, Ready pods may leave only these zones.',
      }),
    ),
    sameZone: flag(false, 'The budgets over these pods lose the same zone, or wait.'),
    topologyKey: labelKey({ default: ZONE_LABEL, description: 'The node label whose values are the zones.' }),
    enforcement: EnforcementSchema,
  },
  { description: 'Which pods it governs, and when and where they may be evicted.' },
);

const ClaimSchema = Type.Object(
  {
    zone: Type.String({ description: 'The zone of the last approval.' }),
    id: Type.String({ description: 'New at every write.' }),
    isPending: Type.Boolean({ description: 'An approval is on its way to a ledger.' }),
    namespaces: Type.Array(Type.String(), { description: 'Whose ledgers hold approvals in that zone.' }),
  },
  { description: 'With sameZone: written under a precondition for each approval, so that no two zones open together.' },
);

export const ServerSettingsSchema = Type.Partial(
  Type.Object({
    passTaints: Type.Array(Type.String(), { description: "The chart's budgets.passTaints." }),
    backstops: Type.Boolean({ description: "The chart's budgets.backstops." }),
  }),
  { description: "The server's settings, so that commands judge as it does with no right to its ConfigMap." },
);

const StatusSchema = Type.Partial(
  Type.Object({
    observedGeneration: Type.Integer({ description: 'The generation of the spec that this status describes.' }),
    state: Type.String({ description: 'Open, Frozen, or Closed outside its windows.' }),
    nextWindow: Type.String({ description: 'When the next window opens, while none is open.' }),
    namespaces: Type.Integer({ description: 'How many namespaces it selects.' }),
    disruptedZones: Type.String({ description: 'The zones that the budgets over its pods have lost.' }),
    problems: Type.String({ description: 'The reasons of the conditions that are False.' }),
    conditions: conditionList('Each is True when all is well.'),
    claim: ClaimSchema,
    serverSettings: ServerSettingsSchema,
  }),
  { description: 'A report, and the claim that sameZone rests on.' },
);

export type ZonePolicyStatus = Static<typeof StatusSchema>;
export type ServerSettings = Static<typeof ServerSettingsSchema>;
export type ZoneClaim = Static<typeof ClaimSchema>;

export type ZonePolicy = Specified<Static<typeof SpecSchema>, ZonePolicyStatus>;

export const trimZonePolicy = trimSpecified<ZonePolicy['spec'], ZonePolicyStatus>;

export const ZONE_POLICY_DEFINITION: Definition = {
  resource: ZONE_POLICIES,
  isClusterScoped: true,
  description:
    'A ZonePolicy freezes evictions, or keeps them to windows, to some zones or to one zone, across namespaces.',
  spec: SpecSchema,
  status: StatusSchema,
  columns: [
    { name: 'State', type: 'string', jsonPath: '.status.state' },
    { name: 'Next window', type: 'string', jsonPath: '.status.nextWindow' },
    { name: 'Only zones', type: 'string', jsonPath: '.spec.onlyZones' },
    { name: 'Same zone', type: 'boolean', jsonPath: '.spec.sameZone' },
    { name: 'Namespaces', type: 'integer', jsonPath: '.status.namespaces' },
    { name: 'Disrupted zones', type: 'string', jsonPath: '.status.disruptedZones' },
    { name: 'Problems', type: 'string', jsonPath: '.status.problems' },
  ],
};
