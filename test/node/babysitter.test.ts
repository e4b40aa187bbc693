import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { toolchainFromEnvironment } from '../../src/cli/toolchain.js';
import { DEPLOYMENTS, pathOf, PODS } from '../../src/kube/resources.js';
import { packagePath } from '../../src/runtime/package.js';
import { installedPackage } from '../../src/sandbox/programs.js';
import { IMAGE, useRig } from './support/rig.js';

const rig = useRig();
const SYSTEM = 'kube-system';
const manifests = join(rig.directory, 'manifests');
const checkpoints = join(rig.directory, 'var-lib/zonewarden/checkpoints');
const [SCHEDULER, MANAGER] = ['kube-scheduler', 'kube-controller-manager'];

function deployment(name: string, binaries: string) {
  const labels = { component: name };
  const folders = { binaries, pki: join(rig.directory, 'pki') };
  const volumes = [
    ...Object.entries(folders).map(([name, path]) => ({ name, hostPath: { path } })),
    { name: 'config', secret: { secretName: 'admin' } },
  ];
  const volumeMounts = [
    ...Object.entries(folders).map(([name, mountPath]) => ({ name, mountPath, readOnly: true })),
    { name: 'config', mountPath: '/config' },
  ];
  // It publishes this to every pod.
  const flags = name === MANAGER ? [`--root-ca-file=${folders.pki}/ca.crt`] : [];
  const container = {
    name,
    image: `${IMAGE.repository}:${IMAGE.tag}`,
    command: [join(binaries, name), '--kubeconfig=/config/admin.kubeconfig', ...flags],
    volumeMounts,
  };
  const spec = {
    hostNetwork: true,
    // With a token, the controller manager wants rights that the default ServiceAccount lacks.
    automountServiceAccountToken: false,
    securityContext: { runAsUser: 0 },
    terminationGracePeriodSeconds: 2,
    containers: [container],
    volumes,
  };
  const template = { metadata: { labels, annotations: { 'checkpointer.alpha.coreos.com/checkpoint': 'true' } }, spec };
  return { metadata: { name }, spec: { selector: { matchLabels: labels }, template } };
}

const podsOf = (name: string) =>
  rig.client.list<Record<string, never>>(pathOf(PODS, SYSTEM), { labelSelector: `component=${name}` });

async function untilProven() {
  const isProven = async (name: string) => {
    const [{ metadata }, ...others] = await podsOf(name);
    const { state } = JSON.parse(readFileSync(join(checkpoints, metadata.uid, 'checkpoint.json'), 'utf8')).checkpoint;
    return others.length === 0 && state.wasReady;
  };
  await expect
    .poll(async () => [await isProven(SCHEDULER), await isProven(MANAGER), readdirSync(manifests)], {
      timeout: 180_000,
    })
    .toEqual([true, true, ['zonewarden-standby.json']]);
}

test(
  'the only scheduler and controller manager come back unaided when they are deleted',
  { timeout: 900_000 },
  async () => {
    mkdirSync(join(checkpoints, '..'));
    await rig.kubectl([
      '-n',
      SYSTEM,
      'create',
      'secret',
      'generic',
      'admin',
      `--from-file=${join(rig.directory, 'admin.kubeconfig')}`,
    ]);
    const values = JSON.stringify({ image: IMAGE, hostPaths: { manifests }, graceSeconds: 30 });
    await rig.helm(
      ['install', 'agent', packagePath('charts/zonewarden-agent'), '-n', SYSTEM, '--wait', '--values=-'],
      values,
    );
    const binaries = await installedPackage('kubernetes-server', toolchainFromEnvironment());
    for (const name of [SCHEDULER, MANAGER])
      await rig.client.create(pathOf(DEPLOYMENTS, SYSTEM), deployment(name, binaries));
    await untilProven();
    await rig.script('stop', 'kcm', 'scheduler');

    // Each alone as well, with BABYSITTER=all.
    for (const names of [[SCHEDULER, MANAGER], ...(process.env.BABYSITTER === 'all' ? [[SCHEDULER], [MANAGER]] : [])]) {
      // Otherwise each may bring its own replacement about as it shuts down.
      for (const name of names) {
        const [{ status }] = await podsOf(name);
        await rig.script(
          'ctr',
          'tasks',
          'kill',
          '--signal=SIGSTOP',
          status.containerStatuses[0].containerID.split('//')[1],
        );
      }
      const startedAt = performance.now();
      await rig.kubectl(['-n', SYSTEM, 'delete', 'pods', '-l', `component in (${names.join()})`]);
      const isPlaced = async (name: string) => (await podsOf(name)).some(({ spec }) => spec.nodeName);
      await expect.poll(async () => [await isPlaced(SCHEDULER), await isPlaced(MANAGER)]).toEqual([true, true]);
      console.log(
        `without ${names.join(' and ')}, a pod was made and scheduled after ${((performance.now() - startedAt) / 1000).toFixed(0)} s`,
      );
      await untilProven();
    }
  },
);
