import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { expect, onTestFinished, test } from 'vitest';
import { KubeClient } from '../../../src/kube/client.js';
import { issueServing } from '../../../src/tls/issue.js';

async function authority(name: string, ca?: object) {
  const extensions = [{ name: 'basicConstraints', cA: true, critical: true }];
  const issued = await generate([{ name: 'commonName', value: name }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions,
    ca,
  });
  return { cert: issued.cert, key: issued.private };
}

/** Gives the headers that a server gets from a client with this user. */
async function headersFrom(user: object, tls?: object, trusted = '') {
  const echo = ({ headers }, response) => response.end(JSON.stringify(headers));
  const server = (tls ? https.createServer(tls, echo) : http.createServer(echo)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const folder = mkdtempSync(join(tmpdir(), 'kubeconfig-'));
  const cluster = {
    server: `http${tls ? 's' : ''}://127.0.0.1:${server.address().port}`,
    'certificate-authority-data': btoa(trusted),
  };
  const contexts = [{ name: 'x', context: { cluster: 'x', user: 'x' } }];
  writeFileSync(
    join(folder, 'config'),
    JSON.stringify({
      'current-context': 'x',
      contexts,
      clusters: [{ name: 'x', cluster }],
      users: [{ name: 'x', user }],
    }),
  );
  const client = KubeClient.fromFile(join(folder, 'config'));
  onTestFinished(() => {
    client.close();
    server.close();
    rmSync(folder, { recursive: true });
  });
  return client.get('/');
}

const FAILING_PLUGIN = { apiVersion: 'client.authentication.k8s.io/v1', command: 'false' };

test('an intermediate CA is trusted by itself, and a token leaves a plugin unused', async () => {
  const intermediate = await authority('intermediate', await authority('root'));
  const serving = await issueServing(intermediate, ['127.0.0.1'], new Date(), 3600);
  const user = { token: 'own', exec: FAILING_PLUGIN };
  expect(await headersFrom(user, serving, intermediate.cert)).toMatchObject({ authorization: 'Bearer own' });
  await expect(headersFrom(user, serving, (await authority('other')).cert)).rejects.toThrow('certificate');
});

test('no credentials go over plain HTTP', async () => {
  const headers = await headersFrom({ token: 'own', exec: FAILING_PLUGIN, as: 'someone' });
  expect([headers.authorization, headers['impersonate-user']]).toEqual([undefined, 'someone']);
});
