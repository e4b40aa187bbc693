import type { V1EnvVar } from '@kubernetes/client-node';
import type { Container, RawPod } from './pod.js';
import { fieldValue, NotStaticError, readSource, type SourceReader } from './sources.js';

// Kubelets before 1.32 skip other names in envFrom, and would refuse a manifest that spelled them out.
const PORTABLE_NAME = /^[-._a-zA-Z][-._a-zA-Z0-9]*$/;

/** The kubelet expands `$(NAME)` and `$$` in a value, but not in what a reference gives. */
function literal(name: string, value: string): V1EnvVar {
  return { name, value: value.replace(/\$(?=[$(])/g, () => '$$') };
}

function refuseSecrets({ name, env = [], envFrom = [] }: Container): void {
  const references = [...envFrom.map((each) => each.secretRef), ...env.map((each) => each.valueFrom?.secretKeyRef)];
  const secret = references.find(Boolean);
  if (!secret) return;
  throw new NotStaticError(
    `container ${name} takes its environment from Secret ${secret.name}, which would show in the mirror pod. ` +
      'Mount the Secret as a volume',
  );
}

async function resolve(variable: V1EnvVar, pod: RawPod, read: SourceReader): Promise<V1EnvVar[]> {
  const { configMapKeyRef: reference, fieldRef } = variable.valueFrom ?? {};
  if (reference) {
    const value = (await readSource(read, 'ConfigMap', reference)).data.get(reference.key);
    if (value) return [literal(variable.name, value.toString())];
    if (reference.optional) return [];
    throw new NotStaticError(`ConfigMap ${reference.name} has no key ${reference.key}`);
  }
  const value = fieldRef && fieldValue(pod, fieldRef.fieldPath);
  return [value === undefined ? variable : literal(variable.name, value)];
}

/** A container's environment, with nothing left that needs the API. */
export async function localEnvironment(container: Container, pod: RawPod, read: SourceReader): Promise<V1EnvVar[]> {
  refuseSecrets(container);
  const imported = new Map<string, string>();
  for (const { configMapRef, prefix = '' } of container.envFrom ?? []) {
    if (!configMapRef) continue;
    for (const [key, value] of (await readSource(read, 'ConfigMap', configMapRef)).data) {
      if (PORTABLE_NAME.test(prefix + key)) imported.set(prefix + key, value.toString());
    }
  }
  const own: V1EnvVar[] = [];
  for (const variable of container.env ?? []) own.push(...(await resolve(variable, pod, read)));
  // The last of two entries wins, so an overridden one is needed only if a value is built from it.
  for (const { name } of own) if (!own.some(({ value }) => value?.includes(`$(${name})`))) imported.delete(name);
  return [...[...imported].map(([name, value]) => literal(name, value)), ...own];
}
