import fc from 'fast-check';
import { expect, test } from 'vitest';
import { copyOf, excludesOriginal } from '../../../src/agent/copy.js';
import { KEYS, nodePod, OTHER_UID, readerOf } from './support/pods.js';

const OBJECTS = { 'Secret/keys': { key: 'hush', cert: 'shown' }, 'ConfigMap/flags': { A: '1', B: '2' } };
const copy = (options, objects = OBJECTS) => copyOf(nodePod(options), KEYS, readerOf(objects));
const withVolume = (volume: object) => ({ spec: { volumes: [{ name: 'v', ...volume }] } });
const TOKEN = { serviceAccountToken: { path: 'token' } };

test('a copy keeps nothing that needs the API or the scheduler, and keeps fields that we do not know', async () => {
  const { manifest, volumes } = await copy({
    metadata: { labels: { app: 'api' }, annotations: { [KEYS[0]]: 'true', 'kubernetes.io/config.seen': '', a: 'b' } },
    container: { imagePullPolicy: 'Always', volumeMounts: [{ name: 'kube-api-access-x', mountPath: '/sa' }] },
    spec: {
      serviceAccount: 'api',
      serviceAccountName: 'api',
      imagePullSecrets: [{ name: 'pull' }],
      nodeSelector: { role: 'master' },
      affinity: {},
      volumes: [{ name: 'kube-api-access-x', projected: { sources: [TOKEN] } }],
      futureField: 1,
    },
  });
  expect(volumes).toEqual([]);
  expect(manifest.metadata.annotations).toEqual({ a: 'b' });
  expect(manifest.metadata.labels).not.toHaveProperty('app');
  expect(manifest.spec).toEqual({
    containers: [{ name: 'main', image: 'main', imagePullPolicy: 'IfNotPresent', env: [], volumeMounts: [] }],
    volumes: [],
    automountServiceAccountToken: false,
    tolerations: [{ operator: 'Exists' }],
    hostname: 'api',
    futureField: 1,
  });
});

test('on the host network a copy leaves the kubelet room for the original', async () => {
  const container = {
    ports: [{ name: 'https', containerPort: 6443, hostPort: 6443 }],
    livenessProbe: { httpGet: { port: 'https' } },
    startupProbe: { tcpSocket: { port: 80 } },
    resources: { limits: { memory: '1Gi' }, requests: { cpu: '1' } },
  };
  const { manifest } = await copy({ container, spec: { hostNetwork: true } });
  expect(manifest.spec.containers[0]).toMatchObject({
    livenessProbe: { httpGet: { port: 6443 } },
    startupProbe: { tcpSocket: { port: 80 } },
    resources: { limits: { memory: '1Gi' }, requests: { cpu: '0', memory: '0' } },
  });
  expect(excludesOriginal(manifest)).toBe(false);
  expect(excludesOriginal((await copy({ container })).manifest)).toBe(true);
  expect(excludesOriginal((await copy({ container: { resources: { limits: { 'a/gpu': '1' } } } })).manifest)).toBe(
    true,
  );
});

test.each([
  [{ secret: { secretName: 'keys', defaultMode: 0o400 } }, ['key 400 hush', 'cert 400 shown']],
  [{ secret: { secretName: 'keys', items: [{ key: 'key', path: './a//b', mode: 0o755 }] } }, ['a/b 755 hush']],
  [{ secret: { secretName: 'absent', optional: true } }, []],
  [{ configMap: { name: 'flags', optional: true, items: [{ key: 'Z', path: 'z' }] } }, []],
  [{ downwardAPI: { items: [{ path: 'n', fieldRef: { fieldPath: 'metadata.name' } }] } }, ['n 644 api']],
  [{ projected: { sources: [TOKEN, { configMap: { name: 'flags' } }] } }, ['A 644 1', 'B 644 2']],
])('%j becomes %j', async (volume, files) => {
  const [local] = (await copy(withVolume(volume))).volumes;
  expect(local.files.map(({ path, mode, content }) => `${path} ${mode.toString(8)} ${content.toString()}`)).toEqual(
    files,
  );
});

test('local data is mounted read-only, in init containers too, and is readable under an fsGroup', async () => {
  const { manifest, volumes } = await copy({
    spec: {
      securityContext: { fsGroup: 7 },
      initContainers: [{ name: 'init', volumeMounts: [{ name: 'v', mountPath: '/k', subPath: 'key' }] }],
      volumes: [{ name: 'v', secret: { secretName: 'keys', defaultMode: 0o400 } }],
    },
  });
  expect(manifest.spec.initContainers[0].volumeMounts[0]).toMatchObject({ readOnly: true, subPath: 'key' });
  expect(volumes[0].files[0].mode).toBe(0o444);
  expect(JSON.stringify(manifest)).not.toMatch(/hush|keys/);
});

test('the environment is resolved in the order that the kubelet uses', async () => {
  const podIp = { name: 'IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } };
  const { manifest } = await copy({
    metadata: { labels: { app: 'x' } },
    container: {
      envFrom: [{ configMapRef: { name: 'flags' } }, { configMapRef: { name: 'absent', optional: true } }],
      env: [
        { name: 'A', value: '$(A)0' },
        { name: 'B', valueFrom: { configMapKeyRef: { name: 'flags', key: 'A' } } },
        { name: 'C', valueFrom: { configMapKeyRef: { name: 'flags', key: 'Z', optional: true } } },
        { name: 'APP', valueFrom: { fieldRef: { fieldPath: "metadata.labels['app']" } } },
        podIp,
      ],
    },
  });
  expect(manifest.spec.containers[0].env).toEqual([
    { name: 'A', value: '1' },
    { name: 'A', value: '$(A)0' },
    { name: 'B', value: '1' },
    { name: 'APP', value: 'x' },
    podIp,
  ]);
});

test("a ConfigMap's value survives the kubelet's expansion", async () => {
  const expand = (text: string) => text.replace(/\$\$|\$\([^)]*\)/g, (match) => (match === '$$' ? '$' : 'expanded'));
  const container = { envFrom: [{ configMapRef: { name: 'flags' } }] };
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: fc.constantFrom('$', '(', ')', 'A') }), async (value) => {
      const { manifest } = await copy({ container }, { 'ConfigMap/flags': { A: value } });
      expect(expand(manifest.spec.containers[0].env[0].value)).toBe(value);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  [withVolume({ persistentVolumeClaim: { claimName: 'disk' } }), 'the claim disk'],
  [withVolume({ ephemeral: {} }), 'an ephemeral claim'],
  [withVolume({ csi: {} }), 'of type csi'],
  [withVolume({ projected: { sources: [{ podCertificate: {} }] } }), 'podCertificate'],
  [withVolume({ secret: { secretName: 'absent' } }), 'Secret absent does not exist'],
  [withVolume({ secret: { secretName: 'keys', items: [{ key: 'constructor', path: 'a' }] } }), 'no key constructor'],
  ...['../a', '/a', 'a/../../b', '.'].map((path) => [
    withVolume({ secret: { secretName: 'keys', items: [{ key: 'key', path }] } }),
    'leaves volume v',
  ]),
  [{ spec: { initContainers: [{ name: 'i', env: [{ valueFrom: { secretKeyRef: { name: 's' } } }] }] } }, 'Secret s'],
  [{ spec: { resourceClaims: [{}] } }, 'resource claim'],
  [{ spec: { runtimeClassName: 'kata' } }, 'RuntimeClass kata'],
])('%j is refused: %s', async (options, message) => {
  await expect(copy(options)).rejects.toThrow(message);
});

test('more than 16 MiB is refused', async () => {
  const volumes = Array.from({ length: 17 }, (_, index) => ({ name: `v${index}`, configMap: { name: 'big' } }));
  await expect(copy({ spec: { volumes } }, { 'ConfigMap/big': { a: 'x'.repeat(2 ** 20) } })).rejects.toThrow('16 MiB');
});

test('long names stay valid and distinct', async () => {
  const name = `${'a'.repeat(42)}.${'b'.repeat(200)}`;
  const [one, other] = [await copy({ name }), await copy({ name, uid: `f${OTHER_UID.slice(1)}` })];
  expect(one.manifest.metadata.name).toMatch(/^a+-[0-9a-f]{8}-checkpoint$/);
  expect(other.manifest.metadata.name).not.toBe(one.manifest.metadata.name);
});
