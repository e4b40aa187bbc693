import { readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { connect } from 'node:tls';
import { beforeAll, expect, test } from 'vitest';
import { pathOf, SECRETS, VALIDATING_WEBHOOKS } from '../../src/kube/resources.js';
import { runOrThrow } from '../../src/sandbox/processes.js';
import { certificatesIn } from '../../src/tls/x509.js';
import { TestNamespace, useCluster } from '../support/cluster.js';
import { storedCertificates } from '../support/review.js';

const cluster = useCluster({ replicas: 0 });
let ns: TestNamespace;
beforeAll(async () => void (ns = await cluster.namespace()));

const fingerprints = (pem = '') => certificatesIn(pem).map(({ fingerprint256 }) => fingerprint256);

async function bundles() {
  const { webhooks } = await cluster.client.get<Record<string, never>>(pathOf(VALIDATING_WEBHOOKS, '', 'zonewarden'));
  return [...new Set<string>(webhooks.map(({ clientConfig }) => atob(clientConfig.caBundle ?? '')))].map((pem) =>
    fingerprints(pem),
  );
}

async function served() {
  const ca = (await storedCertificates(cluster))['ca.crt'];
  const handshakes = cluster.installation.replicas.map(
    ({ port }) =>
      new Promise((resolve) => {
        const socket = connect({ host: '127.0.0.1', port, ca }, () =>
          resolve(socket.end().getPeerCertificate().fingerprint256),
        );
        socket.on('error', ({ message }) => resolve(message));
      }),
  );
  return [...new Set(await Promise.all(handshakes))];
}

/** Makes a change, and gives the API's answers to evictions until every replica serves the new certificate. */
async function answersThrough(change: () => Promise<unknown>) {
  const [before] = await served();
  const answers = new Set();
  await change();
  await expect
    .poll(async () => {
      // Several at once, so that new connections are made.
      for (const { code } of await Promise.all(Array.from({ length: 8 }, () => ns.evict('absent')))) answers.add(code);
      const [stored] = fingerprints((await storedCertificates(cluster))['tls.crt']);
      return stored !== before && (await served()).join() === stored;
    })
    .toBe(true);
  return [...answers];
}

test('replicas that start together end with one CA, and are Ready only when every caBundle holds it', async () => {
  await cluster.installation.startReplicas(3);
  const stored = await storedCertificates(cluster);

  expect(await bundles()).toEqual([fingerprints(stored['ca.crt'])]);
  expect(await served()).toEqual(fingerprints(stored['tls.crt']));
  expect(await ns.evict('absent')).toMatchObject({ code: 404 });
  for (const { daemon } of cluster.installation.replicas) expect(daemon.log()).not.toContain('PRIVATE KEY');
});

test('an upgrade keeps the caBundle, and a restart keeps the certificates', async () => {
  const [before, stored] = [await bundles(), await storedCertificates(cluster)];
  await cluster.installation.killAll();
  await cluster.installation.upgrade({ logLevel: 'debug' });
  expect(await bundles()).toEqual(before);

  await cluster.installation.startReplicas(2);
  expect(await storedCertificates(cluster)).toEqual(stored);
});

test('a damaged key is replaced under the same CA', async () => {
  const before = await bundles();
  const damage = () =>
    cluster.client.mergePatch(pathOf(SECRETS, 'zonewarden-system', 'zonewarden-tls'), {
      data: { 'tls.key': btoa('junk') },
    });
  expect(await answersThrough(damage)).toEqual([404]);
  expect(await bundles()).toEqual(before);
});

test('a new CA overlaps with the old one', async () => {
  const [[old]] = await bundles();
  expect(
    await answersThrough(() => cluster.client.delete(pathOf(SECRETS, 'zonewarden-system', 'zonewarden-tls'))),
  ).toEqual([404]);
  expect(await bundles()).toEqual([[...fingerprints((await storedCertificates(cluster))['ca.crt']), old]]);
});

test('an existing Secret from `zonewarden certs` is served, and reloaded when it is renewed', async () => {
  await cluster.installation.upgrade({ tls: { mode: 'existingSecret' } });
  const folder = join(cluster.sandbox.directory, "user's certs");
  const issue = async () => {
    const { stdout } = await cluster.zonewarden(['certs', '--out', folder, '--host', '127.0.0.1']);
    const env = { ...cluster.sandbox.environment, PATH: `${dirname(cluster.sandbox.programs.kubectl)}:/usr/bin:/bin` };
    await runOrThrow('sh', ['-c', stdout.slice(stdout.indexOf('  kubectl'))], { env });
  };

  expect(await answersThrough(issue)).toEqual([404]);
  const authority = readFileSync(join(folder, 'ca.crt'), 'utf8');
  expect(await answersThrough(issue)).toEqual([404]);
  expect(await served()).toEqual(fingerprints(readFileSync(join(folder, 'tls.crt'), 'utf8')));
  expect(readFileSync(join(folder, 'ca.crt'), 'utf8')).toBe(authority);
  expect(statSync(join(folder, 'ca.key')).mode & 0o777).toBe(0o600);
});

test('an unusable existing Secret is reported and left alone, and the last good certificate stays in use', async () => {
  const before = await served();
  await cluster.client.mergePatch(pathOf(SECRETS, 'zonewarden-system', 'zonewarden-tls'), {
    data: { 'tls.key': btoa('junk') },
  });

  await expect.poll(() => cluster.installation.replicas[0].daemon.log()).toContain('are not a certificate and its key');
  expect(await served()).toEqual(before);
  expect(await storedCertificates(cluster)).toMatchObject({ 'tls.key': 'junk' });
});
