// Reads an eviction, or a plain delete that is to be judged as one.
import { Type } from 'typebox';
import type { AdmissionRequest } from '../../feature/admission.js';
import { STEADY_WORDING } from '../../kube/eviction.js';
import { isName } from '../../kube/resources.js';
import type { Labels } from '../../kube/selector.js';
import { truncate } from '../../runtime/text.js';
import { InvalidInputError, validator } from '../../runtime/validation.js';
import type { Eviction } from '../policy/eviction.js';
import { isKubernetes } from '../subjects.js';

const MOST_USER_CHARACTERS = 128;

const optional = <T extends Type.TSchema>(schema: T): Type.TOptional<Type.TUnion<[T, Type.TNull]>> =>
  Type.Optional(Type.Union([schema, Type.Null()]));

const parseBody = validator(
  Type.Object({
    metadata: optional(Type.Object({ annotations: optional(Type.Record(Type.String(), Type.String())) })),
    deleteOptions: optional(
      Type.Object({
        dryRun: optional(Type.Array(Type.String())),
        preconditions: optional(
          Type.Object({ uid: optional(Type.String()), resourceVersion: optional(Type.String()) }),
        ),
      }),
    ),
  }),
  'the Eviction',
);

function requesterOf({ userInfo }: AdmissionRequest): string | undefined {
  return userInfo?.username && truncate(userInfo.username, MOST_USER_CHARACTERS);
}

export function evictionOf(request: AdmissionRequest): Eviction {
  const { namespace, name, subResource } = request;
  if (subResource !== 'eviction' || !namespace || !name) {
    throw new InvalidInputError('the request is not the eviction of a named pod');
  }
  for (const text of [namespace, name]) if (!isName(text)) throw new InvalidInputError(`"${text}" is not a name`);
  const { deleteOptions: options, metadata } = parseBody(request.object);
  return {
    namespace,
    name,
    // kubectl drain puts its dry-run flag in the body only.
    isDryRun: request.dryRun === true || (options?.dryRun?.length ?? 0) > 0,
    requestedBy: requesterOf(request),
    wantsSteadyWording: metadata?.annotations?.[STEADY_WORDING] === 'true',
    preconditions: {
      uid: options?.preconditions?.uid ?? undefined,
      resourceVersion: options?.preconditions?.resourceVersion ?? undefined,
    },
  };
}

const parsePod = validator(
  Type.Object({
    metadata: Type.Object({
      name: Type.String(),
      uid: Type.String(),
      labels: optional(Type.Record(Type.String(), Type.String())),
      deletionTimestamp: optional(Type.String()),
    }),
    status: optional(
      Type.Object({ conditions: optional(Type.Array(Type.Object({ type: Type.String(), status: Type.String() }))) }),
    ),
  }),
  'the pod',
);

/** Gives nothing for a delete that no budget may refuse. */
export function deleteOf(request: AdmissionRequest): (Eviction & { labels: Labels }) | undefined {
  const { namespace, operation, userInfo = {} } = request;
  if (operation !== 'DELETE' || !namespace) throw new InvalidInputError('the request is not the delete of a pod');
  // The delete of a collection names each pod only here.
  const { metadata, status } = parsePod(request.oldObject);
  const { name, uid, deletionTimestamp } = metadata;
  for (const text of [namespace, name]) if (!isName(text)) throw new InvalidInputError(`"${text}" is not a name`);
  const isReady = status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True');
  if (!isReady || deletionTimestamp || isKubernetes(userInfo)) return undefined;
  return {
    namespace,
    name,
    isDryRun: request.dryRun === true,
    preconditions: { uid },
    requestedBy: requesterOf(request),
    deletedBy: userInfo,
    labels: metadata.labels ?? {},
  };
}
