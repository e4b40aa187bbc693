import { ApiError, type KubeClient } from '../../kube/client.js';
import { pathOf } from '../../kube/resources.js';
import type { Check, Expectation, Fault } from '../check.js';
import type { ChecksSettings } from '../settings.js';
import { shown } from './credentials.js';
import { judgeField } from './field.js';
import { CheckError, type Allowance } from './request.js';

const CHARACTERS_PER_MS = 20_000;

/** Reads only the kinds that the administrator lists, whatever else our own RBAC allows. */
export async function checkObject(
  client: KubeClient,
  allowed: ChecksSettings['objects'],
  allowance: Allowance,
  { apiVersion, kind, name }: NonNullable<Check['object']>,
  expect: Expectation,
): Promise<Fault | undefined> {
  const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : '';
  const plural = allowed.find((entry) => entry.apiGroup === group && entry.kind === kind)?.resource;
  if (!plural) throw new CheckError("is of a kind that the chart's checks.objects does not list");
  await allowance.turn();
  const object = await client
    .get(pathOf({ apiVersion, kind, plural }, allowance.namespace, name), allowance.timeoutMs)
    .catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw new CheckError('could not be read: the API gave no answer');
      throw new CheckError(error.code === 404 ? 'was not found' : `could not be read (HTTP ${error.code})`);
    });
  const since = allowance.clock.now();
  const fault = judgeField(object, expect, shown);
  // The client's call and its parsing cannot be timed from here.
  allowance.charge(since - 1 - JSON.stringify(object).length / CHARACTERS_PER_MS);
  return fault;
}
