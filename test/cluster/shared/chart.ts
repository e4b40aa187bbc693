import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { toolchainFromEnvironment } from '../../../src/cli/toolchain.js';
import { packagePath, VERSION } from '../../../src/runtime/package.js';
import { runOrThrow } from '../../../src/sandbox/processes.js';
import { findPrograms } from '../../../src/sandbox/programs.js';
import { parseSettings } from '../../../src/settings/settings.js';
import { cluster } from './cluster.js';

const CHART = packagePath('charts/zonewarden');
const ON = { enabled: true };
const EXTRAS = { networkPolicy: ON, serviceMonitor: ON, prometheusRule: ON, grafanaDashboard: ON };

function objectsIn(text: string) {
  return parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
}

describe.each(['3', '4'])('with Helm %s', (helmVersion) => {
  let helm;
  beforeAll(async () => {
    const programs = await findPrograms({ ...toolchainFromEnvironment(), helmVersion });
    helm = (args, values = {}) =>
      runOrThrow(programs.helm, [...args, '--values=-'], {
        env: cluster.sandbox.environment,
        input: JSON.stringify(values),
      });
  });
  const render = (values = {}) => helm(['template', 'zonewarden', CHART, '--namespace=zonewarden-system'], values);
  const rendered = async (kind: string, values = {}) =>
    objectsIn(await render(values)).filter((object) => object.kind === kind);

  test('it lints and renders with no values, the same each time, with no caBundle', async () => {
    expect(await helm(['lint', '--strict', CHART])).toContain('0 chart(s) failed');
    const text = await render();
    expect(await render()).toBe(text);
    expect(text).not.toContain('caBundle:');
  });

  test.each([
    [{ replicas: 3 }, 'replicas'],
    [{ budgets: { failurePolicy: 'fail' } }, 'failurePolicy'],
    [{ budgets: { timeoutSeconds: 31 } }, 'timeoutSeconds'],
    [{ webhook: { url: 'http://plain' } }, 'url'],
  ])('it refuses the values %j', async (values, named) => {
    await expect(render(values)).rejects.toThrow(new RegExp(`schema[^]*${named}`));
  });

  test('it takes the values that a parent chart adds', async () => {
    expect(await render({ global: { anything: 1 }, enabled: true })).toBe(await render());
  });

  test('webhook.url leaves out the pods and the hooks', async () => {
    const text = await render({ webhook: { url: 'https://example.com/base/' } });
    expect(text).toContain('https://example.com/base/validate/eviction');
    expect(text).not.toMatch(/kind: (Deployment|Service|Job|Pod)\n|helm.sh\/hook/);
  });

  test("on the host's network it avoids the kubelet's port, and does not surge", async () => {
    const summary = ([{ spec }]) => [
      spec.template.spec.containers[0].ports[0].containerPort,
      spec.strategy.rollingUpdate.maxSurge,
    ];
    expect(summary(await rendered('Deployment'))).toEqual([10_250, 1]);
    expect(summary(await rendered('Deployment', { hostNetwork: true }))).toEqual([10_271, 0]);
  });

  test('with hints off and no hook to lift them, the server may still patch nodes', async () => {
    const roles = await rendered('ClusterRole', { autoscalerHints: { enabled: false }, cleanup: { enabled: false } });
    const { rules } = roles.find(({ metadata }) => metadata.name === 'zonewarden');
    expect(rules).toContainEqual({ apiGroups: [''], resources: ['nodes'], verbs: ['patch'] });
  });

  test("each feature's switch drops its RBAC and its webhooks", async () => {
    const features = ['budgets', 'autoscalerHints', 'surge', 'rollouts', 'backoff', 'checkpoint'];
    const values = Object.fromEntries(features.map((name) => [name, { enabled: false }]));
    const { rules } = (await rendered('ClusterRole', values)).find(({ metadata }) => metadata.name === 'zonewarden');
    expect(rules.map(({ resources, verbs }) => `${resources}: ${verbs}`)).toEqual([
      'nodes,namespaces: list,watch',
      'events: create,patch',
      'validatingwebhookconfigurations: list,watch,patch',
      'mutatingwebhookconfigurations: list,watch',
    ]);
    expect((await render(values)).match(/path: \/(validate|mutate)\/\S+/g)).toEqual(['path: /validate/self-test']);
  });

  test('budgets.backstops and replaceFirst drop the rights to write pods and built-in budgets, and guardDeletes its webhook', async () => {
    const writes = async (values) =>
      (await rendered('ClusterRole', values))
        .flatMap(({ rules }) => rules)
        .filter(({ resources }) => resources.some((name) => /^pods$|^poddisruption/.test(name)))
        .flatMap(({ verbs }) => verbs.filter((verb) => !['get', 'list', 'watch'].includes(verb)));
    expect(await writes({})).toContain('patch');
    expect(await writes({ budgets: { backstops: false, replaceFirst: false } })).toEqual([]);
    expect(await render()).toContain('/validate/delete');
    expect(await render({ budgets: { guardDeletes: false } })).not.toContain('/validate/delete');
  });

  test('both webhook configurations opt out of the rewriting by AKS, and take more annotations', async () => {
    const objects = objectsIn(await render({ webhook: { annotations: { team: 'platform' } } }));
    const annotations = { 'admissions.enforcer/disabled': 'true', team: 'platform' };
    expect(
      objects.filter(({ kind }) => kind.endsWith('WebhookConfiguration')).map(({ metadata }) => metadata.annotations),
    ).toEqual([annotations, annotations]);
  });

  test('the values for budgets alone leave no mutating webhook, and no right to resize', async () => {
    const text = await render(parse(readFileSync(packagePath('examples/budgets-only.values.yaml'), 'utf8')));
    expect(new Set(text.match(/(?<=path: )\/(validate|mutate)\/\S+/g))).toEqual(
      new Set(['self-test', 'eviction', 'delete'].map((name) => `/validate/${name}`)),
    );
    expect(text).not.toContain('pods/resize');
  });

  test('CRDs can be left out', async () => {
    expect(await rendered('CustomResourceDefinition', { crds: { enabled: false } })).toEqual([]);
  });

  test("its default settings are the server's", async () => {
    const [{ data }] = await rendered('ConfigMap');
    expect(parse(data['settings.yaml'])).toEqual(parseSettings(''));
  });

  test('with cert-manager, the certificate is for the Service and goes into the Secret that the server reads', async () => {
    const certificates = await rendered('Certificate', { tls: { mode: 'certManager', issuerRef: { name: 'ours' } } });
    expect(certificates).toMatchObject([
      {
        spec: {
          secretName: 'zonewarden-tls',
          dnsNames: ['zonewarden.zonewarden-system.svc'],
          issuerRef: { name: 'ours' },
        },
      },
    ]);
  });

  test('the API server accepts every built-in object, optional ones too', async () => {
    const objects = objectsIn(await render({ ...EXTRAS, hostNetwork: true })).filter(
      ({ apiVersion }) => !apiVersion.includes('coreos'),
    );
    const apply = ['apply', '--server-side', '--force-conflicts', '--dry-run=server', '--validate=strict', '-f', '-'];
    const items = objects.filter(({ kind }) => kind !== 'Pod' && !kind.endsWith('WebhookConfiguration'));
    expect(await cluster.sandbox.kubectl(apply, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }))).toContain(
      'networkpolicy',
    );
  });

  test('the alerts and the dashboard use only metrics that the server has', async () => {
    const page = await (await fetch(`${cluster.installation.replicas[0].healthUrl}/metrics`)).text();
    const used = new Set<string>(
      (await render(EXTRAS)).match(/zonewarden_[a-z_]+/g).map((name) => name.replace(/_bucket$/, '')),
    );
    expect(used.size).toBeGreaterThan(5);
    expect([...used].filter((name) => !page.includes(`# TYPE ${name} `))).toEqual([]);
  });
});

test("every chart's version is the package's", () => {
  expect(parse(readFileSync(`${CHART}/Chart.yaml`, 'utf8'))).toMatchObject({ version: VERSION, appVersion: VERSION });
});

describe('RBAC', () => {
  const can = async (user: string, words: string) =>
    (await cluster.sandbox.tryKubectl(['auth', 'can-i', `--as=${user}`, ...words.split(' ')])).code === 0;

  test.each([
    'list secrets -n zonewarden-system',
    'get secret/other -n zonewarden-system',
    'create secrets -n zonewarden-system',
    'list secret/zonewarden-tls -n default',
    'patch validatingwebhookconfiguration/other',
    'patch mutatingwebhookconfiguration/other',
    'delete validatingwebhookconfiguration/zonewarden',
    'delete pods -n default',
    'update pods -n default',
    'update zonedisruptionbudgets -n default',
  ])('the server cannot %s', async (words) => {
    expect(await can('system:serviceaccount:zonewarden-system:zonewarden', words)).toBe(false);
  });

  test('a namespace admin manages budgets, but not their status or the ledger', async () => {
    await cluster.sandbox.kubectl([
      'create',
      'rolebinding',
      'owner',
      '--clusterrole=admin',
      '--user=owner',
      '-n',
      'default',
    ]);
    await expect.poll(() => can('owner', 'create zonedisruptionbudgets -n default')).toBe(true);
    await expect.poll(() => can('owner', 'get zoneledgers -n default')).toBe(true);
    expect(await can('owner', 'update zonedisruptionbudgets --subresource=status -n default')).toBe(false);
    expect(await can('owner', 'update zoneledgers -n default')).toBe(false);
    expect(await can('owner', 'delete zoneledgers -n default')).toBe(false);
  });
});
