import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { BUSYBOX, NODE, useRig } from './support/rig.js';

const rig = useRig();
const ADDRESS = '10.96.0.80';
const FAILED = 'failed';
const labels = { app: 'web' };

const container = {
  name: 'web',
  image: BUSYBOX,
  // It takes longer to start than to stop, so a plain eviction leaves a gap.
  command: ['sh', '-c', 'trap exit TERM; sleep 8; hostname >/etc/index.html; httpd -f -p 8080 -h /etc & wait'],
  readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 },
  // As in any rolling update, kube-proxy needs a moment to stop sending requests.
  lifecycle: { preStop: { exec: { command: ['sleep', '5'] } } },
};
// There is one node, so the replacement must be able to start on it while it is cordoned.
const tolerations = [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }];

function apply(apiVersion: string, kind: string, spec: object) {
  const manifest = { apiVersion, kind, metadata: { name: 'web' }, spec };
  return rig.kubectl(['apply', '-n', 'app', '-f', '-'], JSON.stringify(manifest));
}

async function applyBudget(spec: object) {
  await apply('zonewarden.io/v1', 'ZoneDisruptionBudget', { selector: { matchLabels: labels }, ...spec });
  const budget = ['-n', 'app', 'zonedisruptionbudget/web'];
  const generation = await rig.kubectl(['get', ...budget, '-o=jsonpath={.metadata.generation}']);
  await rig.kubectl(['wait', ...budget, `--for=jsonpath={.status.observedGeneration}=${generation}`, '--timeout=2m']);
}

/** The name of the pod that answers through the Service. */
async function call() {
  const { code, stdout } = await rig.tryScript('x', 'timeout', '5', 'busybox', 'wget', '-qO-', `http://${ADDRESS}/`);
  return code === 0 ? stdout.trim() : FAILED;
}

/** The distinct answers that a client gets, from before a drain until the new pod serves. */
async function answersDuringDrain() {
  await expect.poll(call).not.toBe(FAILED);
  const old = await call();
  const answers = new Set([old]);
  let isDrained = false;
  const drain = ['drain', NODE, '--pod-selector=app=web', '--timeout=3m'];
  const client = async () => {
    for (let answer = old; !isDrained || [old, FAILED].includes(answer); await sleep(50))
      answers.add((answer = await call()));
  };
  await Promise.all([client(), rig.kubectl(drain).finally(() => (isDrained = true))]);
  await rig.kubectl(['uncordon', NODE]);
  return [...answers];
}

beforeAll(async () => {
  await rig.addNamespace('app', { 'zonewarden.io/fail-closed': 'true' });
  await apply('v1', 'Service', { clusterIP: ADDRESS, selector: labels, ports: [{ port: 80, targetPort: 8080 }] });
  await apply('apps/v1', 'Deployment', {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [container], tolerations } },
  });
  await rig.install();
});

const POD = expect.stringMatching(/^web-/);

test('kubectl drain moves a one-pod Deployment, and a client of its Service sees no failed request', async () => {
  await applyBudget({ maxUnavailable: 0, replaceFirst: true });
  expect(await answersDuringDrain()).toEqual([POD, POD]);
});

test('without replaceFirst, the same drain fails requests', async () => {
  await applyBudget({ maxUnavailable: 1 });
  expect(await answersDuringDrain()).toEqual([POD, FAILED, POD]);
});
