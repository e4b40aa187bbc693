// The fields that the rules read. An API server has vouched for those of a live object, but not for a file's.
import { Ajv } from 'ajv';

const text = { type: 'string' };
const count = { type: 'integer', minimum: 0 };
const flag = { type: 'boolean' };
const share = { type: ['integer', 'string'], minimum: 0, pattern: '^\\d+%$' };
const list = (items: object): object => ({ type: 'array', items });
const record = (properties: object, required: string[] = []): object => ({ type: 'object', properties, required });
const texts = list(text);
const labels = { type: 'object', additionalProperties: text };

const metadata = record({ name: text, generateName: text, namespace: text, labels, annotations: labels });
const requirements = list(record({ key: text, operator: text, values: texts }, ['key', 'operator']));
const selector = record({ matchLabels: labels, matchExpressions: requirements });
const nodeTerms = list(record({ matchExpressions: requirements, matchFields: requirements }));
const nodeSelector = record({ nodeSelectorTerms: nodeTerms }, ['nodeSelectorTerms']);
const podTerm = {
  topologyKey: text,
  labelSelector: selector,
  namespaceSelector: selector,
  namespaces: texts,
  matchLabelKeys: texts,
  mismatchLabelKeys: texts,
};
const podAffinity = record({ requiredDuringSchedulingIgnoredDuringExecution: list(record(podTerm, ['topologyKey'])) });
const ports = list(record({ hostPort: count, containerPort: count, protocol: text, hostIP: text }));
const resources = record({ requests: labels, limits: labels });
const containers = list(record({ image: text, command: texts, args: texts, ports, resources }));
const spread = record({ ...podTerm, maxSkew: count, minDomains: count }, ['topologyKey', 'maxSkew']);
const taints = list(record({ key: text, operator: text, value: text, effect: text }));
const podSpec = record({
  containers,
  initContainers: containers,
  resources,
  overhead: labels,
  topologySpreadConstraints: list(spread),
  hostNetwork: flag,
  nodeName: text,
  nodeSelector: labels,
  tolerations: taints,
  volumes: list(record({ persistentVolumeClaim: record({ claimName: text }, ['claimName']) })),
  affinity: record({
    nodeAffinity: record({ requiredDuringSchedulingIgnoredDuringExecution: nodeSelector }),
    podAffinity,
    podAntiAffinity: podAffinity,
  }),
});
const template = record({ metadata, spec: podSpec });
const strategy = (other: string): object =>
  record({
    type: { enum: ['', 'RollingUpdate', other] },
    rollingUpdate: record({ maxSurge: share, maxUnavailable: share }),
  });

const SPECS = {
  'apps/v1 Deployment': record({ replicas: count, strategy: strategy('Recreate'), template }),
  'apps/v1 DaemonSet': record({ updateStrategy: strategy('OnDelete'), template }),
  'argoproj.io/v1alpha1 Rollout': record({
    replicas: count,
    strategy: record({ canary: record({ maxSurge: share, maxUnavailable: share }) }),
    template,
  }),
  'v1 ResourceQuota': record({
    hard: labels,
    scopes: texts,
    scopeSelector: record({ matchExpressions: list(record({ scopeName: text, values: texts }, ['scopeName'])) }),
  }),
  'storage.k8s.io/v1 StorageClass': record({}),
  'storage.k8s.io/v1 CSIDriver': record({ attachRequired: flag }),
  'v1 Pod': podSpec,
  'v1 Node': record({ unschedulable: flag, taints }),
  'v1 Namespace': record({}),
  'v1 PersistentVolumeClaim': record({ accessModes: texts, volumeName: text, storageClassName: text }),
  'v1 PersistentVolume': record({ accessModes: texts, nodeAffinity: record({ required: nodeSelector }) }),
};

const options = { strict: false, meta: false, validateSchema: false };
// A file's scalars are coerced in place. A review's are as the API server wrote them.
const checkers = { file: new Ajv({ ...options, coerceTypes: true }), review: new Ajv(options) };
const SCHEMAS = new Map(
  Object.entries(SPECS).map(([type, spec]) => [
    type,
    record({ metadata, spec, provisioner: text, status: record({ allocatable: labels, used: labels }) }),
  ]),
);

export function isReadByRules(type: string): boolean {
  return SCHEMAS.has(type);
}

/** The first field that the rules could not read. `type` is an API version and a kind. */
export function flawOf(
  type: string,
  object: unknown,
  source: keyof typeof checkers,
): { field: string[]; problem: string | undefined } | undefined {
  const validate = checkers[source].compile(SCHEMAS.get(type) ?? {});
  if (validate(object)) return undefined;
  const { instancePath = '', message, params = {} } = validate.errors?.[0] ?? {};
  const field = instancePath
    .split('/')
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'))
    .slice(1);
  let problem = message;
  if (/^max(Surge|Unavailable)$/.test(field.at(-1) ?? ''))
    problem = 'must be a whole number without quotes, or a share such as 25%';
  if ('allowedValues' in params) problem = `must be ${(params.allowedValues as string[]).filter(Boolean).join(' or ')}`;
  return { field, problem };
}
