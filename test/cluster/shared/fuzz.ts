import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ROUTES } from '../../../src/feature/feature.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { evictionReview, post, storedCertificates } from '../../support/review.js';
import { cluster } from './cluster.js';

function pathsIn(value: unknown, path: string[] = []): string[][] {
  const children = typeof value === 'object' && value ? Object.entries(value) : [];
  return [path, ...children.flatMap(([key, child]) => pathsIn(child, [...path, key]))];
}

function replaced(value, [key, ...rest]: string[], replacement: unknown) {
  if (key === undefined) return replacement;
  if (typeof value !== 'object' || !value) return value;
  return Object.assign(structuredClone(value), { [key]: replaced(value[key], rest, replacement) });
}

const JUNK = [undefined, null, '..', '__proto__', '\u001b[2J', 1e308, -1, [null], {}];

/** A review that every route accepts. */
function soundReview(namespace: string, kind: string, route: string) {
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
  if (route === 'delete') {
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    const oldObject = { metadata: { ...object.metadata, uid: 'u' }, status };
    Object.assign(more, {
      operation: 'DELETE',
      object: null,
      oldObject,
      userInfo: { username: 'operator', groups: ['team'] },
    });
  }
  return evictionReview(namespace, 'kafka-0', { ...more, uid: 'fuzz' });
}

/** With a few of its parts replaced by anything at all. */
function damagedReviews(sound: object) {
  const junk = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(...JUNK));
  return fc
    .array(fc.tuple(fc.constantFrom(...pathsIn(sound)), junk), { maxLength: 3 })
    .map(
      (changes) =>
        JSON.stringify(changes.reduce((review, [path, value]) => replaced(review, path, value), sound)) ?? '',
    );
}

test.each(Object.entries(ROUTES))(
  '%s answers any damaged review with a verdict or a 400, and never crashes',
  async (name, path) => {
    const ns = await cluster.namespace();
    await ns.budget('kafka', { guardDeletes: [{ kind: 'Group', name: 'team' }] });
    const ca = (await storedCertificates(cluster))['ca.crt'];
    const kind =
      { eviction: 'Eviction', surge: 'Deployment', surgeRepair: 'Deployment', templateChange: 'StatefulSet' }[name] ??
      'Pod';
    const sound = soundReview(name === 'checkpoint' ? 'kube-system' : ns.name, kind, name);
    const bodies = [
      ...pathsIn(sound).flatMap((part) =>
        [null, -1, [null], '..'].map((junk) => JSON.stringify(replaced(sound, part, junk)) ?? ''),
      ),
      ...fc.sample(damagedReviews(sound), { seed: 1, numRuns: 220 }),
      ...fc.sample(fc.uint8Array(), { seed: 1, numRuns: 30 }).map((bytes) => Buffer.from(bytes)),
    ];
    const [replica] = cluster.installation.replicas;
    const codes = new Set<number>();
    for (const body of bodies) codes.add((await post(replica, ca, path, body)).code);

    expect(codes).toEqual(new Set([200, 400]));
    // A crash is answered with the webhook's fallback, which is a 200 too.
    const lines = replica.daemon.log().split('\n');
    expect(lines.filter((line) => line.includes(`"webhook":"${name}"`) && line.includes('"InternalError"'))).toEqual(
      [],
    );
    expect(await cluster.metric(new RegExp(`^zonewarden_decisions_total.*"${name}".*InternalError`))).toBe(0);
  },
);
