import { once } from 'node:events';
import { request } from 'node:https';
import { json } from 'node:stream/consumers';
import { beforeAll, describe, expect, test } from 'vitest';
import { DAEMON_SETS, DEPLOYMENTS, NAMESPACES, pathOf, VALIDATING_WEBHOOKS, NODES } from '../../src/kube/resources.js';
import { waitFor } from '../../src/runtime/clock.js';
import { useCluster, type TestNamespace } from '../support/cluster.js';
import { addOwnerKind } from '../support/owners.js';
import { evictionReview, post, storedCertificates } from '../support/review.js';
import { followRollout, isRolledOut, pathFor, refusalOf } from '../support/surge-cluster.js';
import { EXAMPLES } from '../support/surge-docs.js';
import * as make from '../support/surge.js';

const cluster = useCluster({ replicas: 1, nodesPerZone: 1 });
const hanging = (hostPort: number, metadata = {}) => make.daemonSet(make.port(hostPort), undefined, metadata);
const refusal = (namespace: string, workload) => refusalOf(cluster.client, namespace, workload);
const apply = (space: TestNamespace, object, ...flags) =>
  space.kubectl(['apply', '-f', '-', ...flags], JSON.stringify(object));
const setMode = (namespace: string, mode: string | null) =>
  cluster.client.mergePatch(pathOf(NAMESPACES, '', namespace), {
    metadata: { labels: { 'zonewarden.io/surge': mode } },
  });

let ca: Buffer;
beforeAll(async () => {
  await waitFor('the API server to trust the webhook', () => refusal('default', hanging(1)));
  const { webhooks } = await cluster.client.get(pathOf(VALIDATING_WEBHOOKS, '', 'zonewarden'));
  ca = Buffer.from(webhooks[0].clientConfig.caBundle, 'base64');
});

/** Calls the webhook as the API server does, to see what kubectl does not show. */
async function review(object) {
  const fields = {
    uid: '1',
    operation: 'CREATE',
    kind: { kind: object.kind },
    namespace: 'default',
    dryRun: true,
    object,
  };
  const headers = { 'content-type': 'application/json' };
  const call = request(`${cluster.installation.url}/validate/surge`, { method: 'POST', ca, headers });
  call.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: fields }));
  return (await json((await once(call, 'response'))[0])).response;
}

describe.each(['client', 'server'])('by %s-side apply', (side) => {
  test.each(EXAMPLES)("the docs' example of $rule is refused, and rolls with the message's fix", async (example) => {
    const { client, sandbox } = cluster;
    const { workload, others, message, fixedSpec } = example;
    const namespace = workload.metadata.namespace ?? (await cluster.namespace({})).name;
    const applyHere = (object) =>
      sandbox.tryKubectl(
        ['apply', '-n', namespace, `--server-side=${side === 'server'}`, '-f', '-'],
        JSON.stringify(object),
      );
    for (const claim of others) {
      const volume = make.volume(namespace, claim.spec.accessModes[0], { claimRef: { namespace, name: 'data' } });
      for (const object of [volume, claim]) await client.create(pathFor(object, namespace), object);
      await expect
        .poll(() => client.get(pathFor(claim, namespace, 'data')))
        .toMatchObject({ status: { phase: 'Bound' } });
    }
    const refused = await applyHere(workload);
    expect(refused.stderr).toContain(`denied the request: ${message}`);

    // The fix must also work on an object that got in earlier, and has the API's defaults.
    await setMode(namespace, 'off');
    expect(await applyHere(workload)).toMatchObject({ code: 0 });
    const path = pathFor(workload, namespace, workload.metadata.name);
    await expect.poll(async () => isRolledOut(await client.get(path))).toBe(true);
    await setMode(namespace, null);

    await expect.poll(() => refusal(namespace, hanging(2, { name: 'probe' }))).toBeDefined();

    const [, surge, unavailable] = /Set maxSurge: (\d+) and maxUnavailable: (\d+)/.exec(refused.stderr);
    expect(Object.values(fixedSpec)).toEqual([make.rolling(Number(surge), Number(unavailable))]);
    const fixed = structuredClone({ ...workload, spec: { ...workload.spec, ...fixedSpec } });
    fixed.spec.template.spec.containers[0].image += '.1';
    expect(await applyHere(fixed)).toMatchObject({ code: 0, stderr: '' });
    await expect.poll(async () => isRolledOut(await client.get(path))).toBe(true);
    await client.delete(path, { propagationPolicy: 'Foreground' });
    await expect.poll(() => client.find(path)).toBeUndefined();
  });
});

test('an old problem only warns, through edits, scaling and deletion, and a new one is refused', async () => {
  const space = await cluster.namespace({});
  const web = (replicas: number, pod = {}, metadata = {}) =>
    make.deployment(replicas, { ...make.port(3), ...pod }, undefined, {
      finalizers: ['example.com/hold'],
      ...metadata,
    });
  const warning = (text: string) => ({
    code: 0,
    stderr: expect.stringMatching(new RegExp(`^Warning: host-port-surge.*${text}`)),
  });
  expect(await apply(space, web(2))).toMatchObject(warning('needs a spare node'));
  expect((await apply(space, web(2, { nodeSelector: { [make.HOST]: 'a1' } }))).stderr).toContain('denied');
  expect(await apply(space, web(3))).toMatchObject(warning('at this scale'));
  expect(await apply(space, web(3, {}, { labels: { team: 'edge' } }))).toMatchObject(warning('not new'));
  for (const verb of ['pause', 'resume', 'restart']) {
    expect(await space.kubectl(['rollout', verb, 'deployment/web'])).toMatchObject(warning('not new'));
  }
  expect((await apply(space, web(3, make.antiAffinity(make.term())))).stderr).toContain('request: anti-affinity-surge');

  await space.delete(DEPLOYMENTS, 'web');
  const release = ['patch', 'deployment/web', '--type=merge', '-p', '{"metadata":{"finalizers":null}}'];
  expect(await space.kubectl(release)).toMatchObject({ code: 0, stderr: '' });
});

test('removing anti-affinity passes, with a true warning that the old pods still block the rollout', async () => {
  const space = await cluster.namespace({ 'zonewarden.io/surge': 'warn' });
  const before = make.deployment(3, make.antiAffinity(make.term()));
  await apply(space, before);
  expect(await followRollout(cluster.client, space.name, before)).toBe('finished');
  await setMode(space.name, 'enforce');
  expect(await apply(space, make.deployment(3))).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('still repels'),
  });
  expect(await followRollout(cluster.client, space.name, before)).toBe('stuck');
});

test('a warning becomes an Event and a count, and a dry run makes no Event', async () => {
  const space = await cluster.namespace({ 'zonewarden.io/surge': 'warn' });
  const count = () => cluster.metric(/^zonewarden_surge_findings_total{rule="host-port-surge",verdict="warned"/);
  const before = await count();
  expect((await apply(space, hanging(4, { name: 'dry' }), '--dry-run=server')).stderr).toContain('(warn mode). Set');
  await apply(space, hanging(4));

  const { uid } = (await space.get(DAEMON_SETS, 'web')).metadata;
  const event = { type: 'Warning', involvedObject: { kind: 'DaemonSet', name: 'web', uid } };
  await expect.poll(() => space.events('SurgeWarning')).toMatchObject([event]);
  expect(await count()).toBe(before + 2);
  expect(await cluster.metric(/^zonewarden_surge_findings_total.*"refused"/)).toBeGreaterThan(0);
});

test('a ReadWriteOnce claim counts from the moment that it is created', async () => {
  const space = await cluster.namespace({});
  const wiki = make.deployment(1, make.mounts());
  expect((await apply(space, wiki, '--dry-run=server')).stderr).toMatch(/^Warning: .*claim data does not exist yet/);
  await cluster.client.create(pathFor(make.claim('ReadWriteOnce'), space.name), make.claim('ReadWriteOnce'));
  expect(await refusal(space.name, wiki)).toContain('cannot attach ReadWriteOnce claim data');
});

test('a waiver admits the workload and goes into the audit annotations', async () => {
  const waived = hanging(5, { annotations: { 'zonewarden.io/allow-host-port-surge': 'replaced by hand' } });
  expect(await refusal('default', waived)).toBeUndefined();
  expect(await review(waived)).toEqual({
    uid: '1',
    allowed: true,
    auditAnnotations: { 'allow-host-port-surge': 'replaced by hand' },
  });
});

test('our own namespace is not judged, and a workload that no API server would send gets a 400', async () => {
  expect(await refusal('zonewarden-system', hanging(6))).toBeUndefined();
  const object = make.daemonSet({ containers: -1 });
  const body = JSON.stringify(evictionReview('default', 'x', { kind: { kind: 'DaemonSet' }, subResource: '', object }));
  const ca = (await storedCertificates(cluster))['ca.crt'];
  expect(await post(cluster.installation.replicas[0], ca, '/validate/surge', body)).toEqual({
    code: 400,
    text: "the workload's spec.template.spec.containers must be array\n",
  });
});

test("check --cluster audits what runs, and judges files against the cluster's nodes", async () => {
  const space = await cluster.namespace({ 'zonewarden.io/surge': 'off' });
  const web = make.deployment(3, make.port(7));
  await apply(space, web);
  await space.untilReady(3);
  await setMode(space.name, null);
  const flags = ['check', '--cluster', '--kubeconfig', cluster.sandbox.controlPlane.kubeconfig];

  const audit = await cluster.zonewarden(flags);
  expect(audit.code).toBe(1);
  expect(audit.stdout).toMatch(
    new RegExp(`^error: Deployment ${space.name}/web: host-port-surge.*3 eligible nodes`, 'm'),
  );
  expect(await cluster.zonewarden([...flags, '-n', 'default'])).toMatchObject({ code: 0 });
  const piped = await cluster.zonewarden([...flags, '-'], { input: JSON.stringify(make.deployment(3, make.port(8))) });
  expect(piped).toMatchObject({ code: 1, stdout: expect.stringMatching(/^<stdin>:1: error: .*\nChecked 1 workload/) });
});

test('chart values set the modes, and the namespace label overrides them', async () => {
  const rules = { 'host-port-surge': false, 'anti-affinity-surge': 'enforce' };
  await cluster.installation.upgrade({ surge: { mode: 'warn', rules, autoscaling: true } });
  await expect.poll(() => review(hanging(9))).toEqual({ uid: '1', allowed: true });
  const spread = make.antiAffinity(make.term());
  expect((await review(make.deployment(3, spread))).warnings[0]).toContain('(unless a node is added)');
  expect(await refusal('default', make.daemonSet(spread))).toContain('anti-affinity-surge');
  const strict = await cluster.namespace({ 'zonewarden.io/surge': 'enforce' });
  await expect.poll(() => refusal(strict.name, hanging(9))).toContain('host-port-surge');
  await cluster.installation.upgrade({});
  await expect.poll(() => refusal('default', hanging(9))).toContain('host-port-surge');
});

test('Argo Rollouts are judged behind their switch', async () => {
  await addOwnerKind(cluster, 'Rollout', false, { group: 'argoproj.io', versions: ['v1alpha1'] });
  const { name } = await cluster.namespace({});
  const nodes = await cluster.client.list(pathOf(NODES));
  const rollout = make.argoRollout(nodes.length - 1, make.port(11), { blueGreen: {} });
  expect(await refusal(name, rollout)).toBeUndefined();
  await cluster.installation.upgrade({ surge: { argoRollouts: true } });
  await expect.poll(() => refusal(name, rollout)).toContain('too few to spare. Use a plain canary');
});

test('it fails open on a stale view, and when it is down', async () => {
  const { controlPlane } = cluster.sandbox;
  await controlPlane.kill('kube-apiserver');
  expect(await review(hanging(10))).toMatchObject({ allowed: false });
  await expect
    .poll(() => review(hanging(10)))
    .toMatchObject({ allowed: true, warnings: [expect.stringContaining('(stale view)')] });

  await cluster.installation.killAll();
  await controlPlane.startApiServer(cluster.client);
  expect(await refusal('default', hanging(10))).toBeUndefined();
});
