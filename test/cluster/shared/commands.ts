import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BUILT_IN_BUDGETS, PODS } from '../../../src/kube/resources.js';
import { packagePath } from '../../../src/runtime/package.js';
import { freePort } from '../../../src/sandbox/ports.js';
import { podTemplate } from '../../../src/sandbox/workloads.js';
import { addOtherWebhook } from '../../support/other-webhook.js';
import { cluster } from './cluster.js';

async function kafka(spec = {}) {
  const ns = await cluster.namespace();
  await ns.statefulSet();
  await ns.budget('kafka', spec);
  const zonewarden = async (...args: string[]) => {
    const { code, stdout, stderr } = await cluster.zonewarden([...args, '-n', ns.name]);
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    return stdout;
  };
  return { ns, zonewarden };
}

/** A copy of the sandbox's kubeconfig, changed. */
function kubeconfig(name: string, change) {
  const config = JSON.parse(readFileSync(cluster.sandbox.controlPlane.kubeconfig, 'utf8'));
  change(config);
  const file = join(cluster.sandbox.directory, name);
  writeFileSync(file, JSON.stringify(config));
  return file;
}

test('status draws what is down, for how long, and what may go next', async () => {
  const { ns, zonewarden } = await kafka();
  await ns.setReady('kafka-0', false);

  expect((await zonewarden('status')).replace(/\d+s\n/, 'Ns\n')).toBe(
    `${ns.name}/kafka: 1 zone at a time, up to 100% of its pods
  a  ●○  1/2  1 may go
      kafka-0 not ready for Ns
  b  ●●  2/2  waits for another zone
  c  ●●  2/2  waits for another zone
`,
  );
  const { budgets } = JSON.parse(await zonewarden('status', '-A', '-o', 'json'));
  expect(budgets[0].zones[0]).toMatchObject({
    name: 'a',
    allowed: 1,
    unavailable: [{ pod: 'kafka-0', cause: 'NotReady' }],
  });
  expect((await cluster.zonewarden(['status'])).stdout).toBe('No ZoneDisruptionBudget in namespace default.\n');
});

test('status --watch follows changes until Ctrl-C', async () => {
  const { ns } = await kafka();
  const child = spawn(process.execPath, [packagePath('dist/cli/main.js'), 'status', '-w', '-n', ns.name], {
    env: cluster.sandbox.environment,
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (text) => (output += text));
  await expect.poll(() => output).toContain('2 may go');

  await ns.setReady('kafka-1', false);
  await expect.poll(() => output).toContain('kafka-1 not ready');
  child.kill('SIGINT');
  await expect.poll(() => child.exitCode).toBe(0);
});

test('explain agrees with the server, even on a zone that only the server saw a pod leave, and changes nothing', async () => {
  const { ns, zonewarden } = await kafka();
  await cluster.sandbox.kubectl(['cordon', 'a1']);
  onTestFinished(() => cluster.sandbox.kubectl(['uncordon', 'a1']));
  await ns.delete(PODS, 'kafka-0');
  await expect.poll(async () => (await ns.dryRun('kafka-1')).message).toContain('kafka-0 unscheduled');
  await expect.poll(() => ns.status()).toMatchObject({ disruptedZones: 'a' });

  const withoutAge = (text = '') => text.replace(/^.*denied the request: | for \d+s/g, '');
  for (const name of ['kafka-0', 'kafka-1', 'kafka-3']) {
    const { evictable, pods } = JSON.parse(await zonewarden('explain', `pod/${name}`, '-o', 'json'));
    const { code, message } = await ns.dryRun(name);
    expect([evictable, withoutAge(pods[0].obstacles[0]?.message)]).toEqual([code === 201, withoutAge(message)]);
  }
  expect(await ns.ledger()).toBeUndefined();
});

test("explain's advice for moving one pod works", async () => {
  const { ns, zonewarden } = await kafka();
  await ns.setReady('kafka-0', false);
  const text = await zonewarden('explain', 'pod', 'kafka-1');
  expect(text).toMatch(
    /^pod\/kafka-1 cannot be evicted now.\n {2}budget kafka: zone a is disrupted.*\n {2}Wait for kafka-0/,
  );

  await cluster.sandbox.kubectl(/kubectl (annotate .*)/.exec(text)[1].split(' '));
  expect(await zonewarden('explain', 'pod/kafka-1')).toContain('can be evicted now');
  await ns.evictEventually('kafka-1');
});

test("explain counts a node's pods together, and names a built-in budget and another webhook", async () => {
  const { ns, zonewarden } = await kafka({ maxUnavailable: 1 });
  await ns.create(BUILT_IN_BUDGETS, 'lenient', {
    spec: { maxUnavailable: 3, selector: { matchLabels: { app: 'kafka' } } },
  });
  await expect.poll(async () => (await ns.get(BUILT_IN_BUDGETS, 'lenient')).status.disruptionsAllowed).toBe(3);
  await addOtherWebhook(ns, () => undefined);

  const text = await zonewarden('explain', 'node/c1');
  expect(text).toContain('node/c1 cannot be drained now.');
  expect(text).toContain(`${ns.name}/kafka-2 can go`);
  expect(text).toMatch(
    new RegExp(
      `${ns.name}/kafka-5 must wait\n.*zone c has 1 pod unavailable and allows 1.*\n.*lenient\n.*other.example.com`,
    ),
  );
});

test("an owner's name cannot forge a line of explain's advice", async () => {
  const ns = await cluster.namespace();
  const owner = { apiVersion: 'example.com/v1', kind: 'Ghost', name: 'x\nkubectl delete', uid: 'u', controller: true };
  const { metadata, spec } = podTemplate({ app: 'kafka' }, { nodeName: 'a1' });
  await ns.create(PODS, 'kafka', { spec }, { ...metadata, ownerReferences: [owner] });
  await ns.untilReady(1);
  await ns.budget();

  const { stdout } = await cluster.zonewarden(['explain', 'pod/kafka', '-n', ns.name]);
  expect(stdout).toContain('Check Ghost x\\u000akubectl delete.');
});

test('the context chooses the cluster and the namespace, across several kubeconfig files', async () => {
  const { ns } = await kafka();
  const contexts = [{ name: 'team', context: { cluster: 'sandbox', user: 'sandbox', namespace: ns.name } }];
  const more = kubeconfig('more', (config) =>
    Object.assign(config, { contexts, clusters: [], users: [], 'current-context': '' }),
  );
  const env = { KUBECONFIG: `/no/such/file:${more}:${cluster.sandbox.controlPlane.kubeconfig}` };
  expect((await cluster.zonewarden(['status', '--context', 'team'], { env })).stdout).toContain(`${ns.name}/kafka`);
});

describe.each([[['status']], [['explain', 'pod/absent']]])('%j fails with one plain line', (command) => {
  const expectFailure = async (flags: string[], message: RegExp, env = {}) => {
    const { code, stdout, stderr } = await cluster.zonewarden([...command, ...flags], { env });
    expect({ code, stdout, lines: stderr.trim().split('\n') }).toEqual({
      code: 1,
      stdout: '',
      lines: [expect.stringMatching(message)],
    });
  };

  test('with no kubeconfig, no such context, no cluster or no permission', async () => {
    const port = await freePort();
    await expectFailure([], /no cluster is configured/, { KUBECONFIG: '/no/such/file' });
    await expectFailure(['--context', 'absent'], /has no context absent/);
    const down = kubeconfig('down', (config) => (config.clusters[0].cluster.server = `https://127.0.0.1:${port}`));
    await expectFailure(['--kubeconfig', down], /cannot reach the API server/);
    const token = (await cluster.sandbox.kubectl(['create', 'token', 'default'])).trim();
    await expectFailure(
      ['--kubeconfig', kubeconfig('weak', (config) => (config.users[0].user.token = token))],
      /is forbidden/,
    );
  });
});
