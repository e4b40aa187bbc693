import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { toolchainFromEnvironment } from '../../../src/cli/toolchain.js';
import { findPrograms } from '../../../src/sandbox/programs.js';

const ARCHITECTURE = process.arch === 'x64' ? 'amd64' : process.arch;
const KUBERNETES = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl'];

const sha256 = (content) => createHash('sha256').update(content).digest('hex');
const script = (name: string) => `#!/bin/sh\necho ${name}\n`;

function writeProgram(path: string, name: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, script(name), { mode: 0o755 });
}

/** A local server laid out as the three projects' release sites are. */
async function releases() {
  const folder = mkdtempSync(join(tmpdir(), 'programs-test-'));
  const archive = (member: string, name: string) => {
    writeProgram(join(folder, 'staging', member), name);
    return execFileSync('tar', ['-czf', '-', '-C', join(folder, 'staging'), member]);
  };
  const files = new Map();
  for (const name of KUBERNETES) {
    const path = `/v1.34.3/bin/linux/${ARCHITECTURE}/${name}`;
    files.set(path, script(name)).set(`${path}.sha256`, sha256(script(name)));
  }
  const etcd = `etcd-v3.5.21-linux-${ARCHITECTURE}`;
  const etcdArchive = archive(`${etcd}/etcd`, 'etcd');
  files.set(`/v3.5.21/${etcd}.tar.gz`, etcdArchive);
  files.set('/v3.5.21/SHA256SUMS', `${sha256('other')}  etcd-other.zip\n${sha256(etcdArchive)}  ${etcd}.tar.gz\n`);
  const helm = `helm-v3.19.0-linux-${ARCHITECTURE}.tar.gz`;
  const helmArchive = archive(`linux-${ARCHITECTURE}/helm`, 'helm');
  files.set(`/${helm}`, helmArchive).set(`/${helm}.sha256sum`, `${sha256(helmArchive)}  ${helm}\n`);

  const server = createServer(({ url }, response) =>
    response.writeHead(files.has(url) ? 200 : 404).end(files.get(url)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    rmSync(folder, { recursive: true });
  });
  const url = `http://127.0.0.1:${server.address().port}`;
  const toolchain = (environment = {}) => ({
    ...toolchainFromEnvironment({ ZONEWARDEN_CACHE: join(folder, 'cache'), ...environment }),
    mirrors: { kubernetes: url, etcd: url, helm: url },
    onInstall: undefined,
  });
  return { folder, files, toolchain, cached: () => readdirSync(join(folder, 'cache')) };
}

test('with no package manager, the official releases are downloaded once and run', async () => {
  const { files, toolchain } = await releases();
  const programs = await findPrograms(toolchain());
  expect(Object.keys(programs).sort()).toEqual(['etcd', 'helm', ...KUBERNETES]);
  for (const [name, path] of Object.entries(programs)) expect(execFileSync(path).toString()).toBe(`${name}\n`);

  files.clear();
  expect(await findPrograms(toolchain())).toEqual(programs);
});

test.each([
  [
    'a download that does not match its checksum',
    (files, path) => files.set(path, 'tampered'),
    /has checksum \w+, but \w+ is published/,
  ],
  ['a missing checksum', (files, path) => files.delete(`${path}.sha256`), /kube-scheduler.sha256: HTTP 404/],
  [
    'a checksum that is an error page',
    (files, path) => files.set(`${path}.sha256`, '<html>'),
    /gives no SHA-256 checksum/,
  ],
])('%s is refused, and nothing of its package is kept', async (_what, spoil, message) => {
  const { files, toolchain, cached } = await releases();
  spoil(files, `/v1.34.3/bin/linux/${ARCHITECTURE}/kube-scheduler`);
  await expect(findPrograms(toolchain())).rejects.toThrow(message);
  expect(cached()).toEqual(['etcd-3.5.21']);
});

test('KUBEBUILDER_ASSETS comes first, then PATH, and a version that is asked for passes over both', async () => {
  const { folder, toolchain } = await releases();
  for (const path of ['assets/etcd', 'path/etcd', 'path/kubectl']) writeProgram(join(folder, path), path);
  const environment = { KUBEBUILDER_ASSETS: join(folder, 'assets'), PATH: join(folder, 'path') };

  expect(await findPrograms(toolchain(environment))).toMatchObject({
    etcd: join(folder, 'assets/etcd'),
    kubectl: join(folder, 'path/kubectl'),
  });
  const pinned = await findPrograms(toolchain({ ...environment, ZONEWARDEN_KUBERNETES_VERSION: '1.34' }));
  expect(pinned.kubectl).toContain('kubernetes-client-1.34.3');
  await expect(findPrograms(toolchain({ ZONEWARDEN_KUBERNETES_VERSION: '1.3' }))).rejects.toThrow(
    'has no Kubernetes 1.3; it takes',
  );
});
