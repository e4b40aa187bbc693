import { pathOf, STATEFUL_SETS, ZONE_BUDGETS } from '../kube/resources.js';
import { waitFor } from '../runtime/clock.js';
import type { Screen } from '../runtime/screen.js';
import { ZONE_LABEL } from '../topology/zone.js';
import { addHealthReport, CHECK_VALUES, IN_SYNC, lagBehindOnce } from './demo-check.js';
import { oneAfterTheOther, servePartitions } from './demo-copies.js';
import { showSurgeRefusal } from './demo-surge.js';
import { Installation } from './installation.js';
import { LOOPBACK } from './ports.js';
import type { Sandbox } from './sandbox.js';
import { Witness } from './witness.js';
import { addZonalStatefulSet } from './workloads.js';
import { drawZones } from './zone-picture.js';

const NAMESPACE = 'kafka';
const ZONES = ['zone-a', 'zone-b', 'zone-c'];
const NODES = ZONES.flatMap((zone) => [1, 2].map((index) => ({ name: `${zone}-node-${index}`, zone })));
const PODS = 18;

async function setUp(sandbox: Sandbox, screen: Screen): Promise<void> {
  const { client } = sandbox;
  screen.say('Installing the chart with Helm and starting two replicas...');
  const installation = await Installation.create(sandbox, CHECK_VALUES);
  await installation.startReplicas(2);

  screen.say(
    `Starting a StatefulSet of ${PODS} pods on ${NODES.length} nodes in ${ZONES.length} zones, under a budget...`,
  );
  for (const { name, zone } of NODES) await sandbox.addNode(name, { [ZONE_LABEL]: zone });
  await sandbox.addNamespace(NAMESPACE);
  sandbox.kubelets.behave(NAMESPACE, () => ({ podIP: LOOPBACK }));
  await addZonalStatefulSet(sandbox, { namespace: NAMESPACE, name: 'kafka', zones: ZONES, replicas: PODS });
  await waitFor('the pods to be Ready', async () => {
    const set = await client.get<{ status: { readyReplicas?: number } }>(pathOf(STATEFUL_SETS, NAMESPACE, 'kafka'));
    return set.status.readyReplicas === PODS;
  });
  await addHealthReport(client, NAMESPACE);
  await client.create(pathOf(ZONE_BUDGETS, NAMESPACE), {
    apiVersion: ZONE_BUDGETS.apiVersion,
    kind: ZONE_BUDGETS.kind,
    metadata: { name: 'kafka' },
    spec: {
      selector: { matchLabels: { app: 'kafka' } },
      maxUnavailable: '100%',
      minAvailable: 'Majority',
      checks: [IN_SYNC],
      copies: await servePartitions(sandbox),
    },
  });
  await waitFor('the copies to be known', async () => {
    const { status } = await client.get<{ status?: { copies?: object[] } }>(pathOf(ZONE_BUDGETS, NAMESPACE, 'kafka'));
    return status?.copies?.length;
  });
  sandbox.kubelets.behave(NAMESPACE, () => ({
    podIP: LOOPBACK,
    startMs: 1000 + Math.random() * 1000,
    stopMs: 300 + Math.random() * 700,
  }));
}

/** Each node comes back as soon as it is empty, as after a quick reboot. Gives what kubectl said of refusals. */
async function drainEveryNode(sandbox: Sandbox): Promise<string[]> {
  const names = NODES.map(({ name }) => name);
  await sandbox.kubectl(['cordon', ...names]);
  const outputs = await Promise.all(
    names.map(async (name) => {
      const { code, stderr } = await sandbox.tryKubectl(['drain', name, '--timeout=3m']);
      if (code !== 0) throw new Error(`kubectl drain ${name} failed: ${stderr}`);
      await sandbox.kubectl(['uncordon', name]);
      return stderr;
    }),
  );
  return outputs.join('\n').match(/(?<=denied the request: ).*/g) ?? [];
}

/** Drains a three-zone cluster all at once. Gives the most zones that were ever down together. */
export async function runDemo(sandbox: Sandbox, screen: Screen): Promise<number> {
  await setUp(sandbox, screen);
  await showSurgeRefusal(sandbox, screen, NAMESPACE);
  screen.say(`\nRunning kubectl drain on all ${NODES.length} nodes at once:\n`);
  const witness = await Witness.start(sandbox.client, NAMESPACE, sandbox.signal);
  const draw = (): void => screen.draw(drawZones(witness, screen));
  witness.onChange = draw;
  draw();

  const startedAt = performance.now();
  const [refusals, held, paired] = await Promise.all([
    drainEveryNode(sandbox),
    lagBehindOnce(sandbox.client, NAMESPACE, witness),
    oneAfterTheOther(sandbox, NAMESPACE, witness),
  ]);
  await waitFor('the last zone to recover', () => witness.zonesDown().length === 0);
  const seconds = (performance.now() - startedAt) / 1000;
  witness.onChange = undefined;
  if (witness.gaps > 0) throw new Error('the independent watch was interrupted, so its record proves nothing');

  screen.say(`\nkubectl was told to wait ${refusals.length} times, for example:\n  ${refusals.at(-1)}`);
  screen.say(`\nThe first zone was Ready before it had caught up, so a check held the next:\n  ${held}`);
  screen.say(`\nOne topic has two copies in zone-c, so those pods went one after the other:\n  ${paired}`);
  screen.say(`\nDrained ${NODES.length} nodes and ${PODS} pods in ${seconds.toFixed(1)} s.`);
  screen.say(`Most zones down at once, as an independent watch saw it: ${witness.mostZonesDown}`);
  return witness.mostZonesDown;
}
