import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ROUTES } from '../../src/feature/feature.js';
import { podTemplate } from '../../src/sandbox/workloads.js';
import { useCluster } from '../support/cluster.js';
import { evictionReview, post, storedCertificates } from '../support/review.js';

const cluster = useCluster({ replicas: 1, nodesPerZone: 1 });

function pathsIn(value: unknown, path: string[] = []): string[][] {
  const children = typeof value === 'object' && value ? Object.entries(value) : [];
  return [path, ...children.flatMap(([key, child]) => pathsIn(child, [...path, key]))];
}

function replaced(value, [key, ...rest]: string[], replacement: unknown) {
  if (key === undefined) return replacement;
  if (typeof value !== 'object' || !value) return value;
  return Object.assign(structuredClone(value), { [key]: replaced(value[key], rest, replacement) });
}

/** A review that every route accepts, with a few of its parts replaced by anything at all. */
function damagedReviews(namespace: string, kind: string) {
  const containers = [{ name: 'main', image: 'app', ports: [{ containerPort: 80, hostPort: 80 }] }];
  const template = podTemplate(
    { app: 'kafka' },
    { containers, volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
  );
  const object = {
    kind,
    metadata: {
      name: 'kafka-0',
      labels: { app: 'kafka', tier: 'control-plane' },
      annotations: { 'zonewarden.io/backoff-factor': '2' },
    },
    spec: {
      ...template.spec,
      template,
      replicas: 3,
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: 0 } },
    },
    deleteOptions: { dryRun: ['All'], preconditions: { uid: 'u' } },
  };
  const more = {
    object,
    kind: { kind },
    resource: { resource: `${kind.toLowerCase()}s` },
    ...(kind !== 'Eviction' && { subResource: undefined }),
  };
  const sound = evictionReview(namespace, 'kafka-0', { ...more, uid: 'fuzz' });
  const junk = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom(undefined, '..', '__proto__', '\u001b[2J', 1e308, -1),
  );
  return fc
    .array(fc.tuple(fc.constantFrom(...pathsIn(sound)), junk), { maxLength: 3 })
    .map(
      (changes) =>
        JSON.stringify(changes.reduce((review, [path, value]) => replaced(review, path, value), sound)) ?? '',
    );
}

test.each(Object.entries(ROUTES))('%s answers any damaged review with a verdict or a 400', async (name, path) => {
  const ns = await cluster.namespace();
  await ns.budget();
  const ca = (await storedCertificates(cluster))['ca.crt'];
  const kind = { eviction: 'Eviction', surge: 'Deployment' }[name] ?? 'Pod';
  const bodies = fc.oneof(
    { weight: 9, arbitrary: damagedReviews(name === 'checkpoint' ? 'kube-system' : ns.name, kind) },
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  );
  const codes = new Set<number>();

  const property = fc.asyncProperty(
    bodies,
    async (body) => void codes.add((await post(cluster.installation.replicas[0], ca, path, body)).code),
  );
  await fc.assert(property, { seed: 1, numRuns: 500 });
  expect(codes).toEqual(new Set([200, 400]));
});
