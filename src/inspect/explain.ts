import { explainPods, Observation, type PodExplanation } from '../budget/index.js';
import { headlineOf, runsAmong, type RunReport } from '../drain/runs.js';
import type { KubeClient } from '../kube/client.js';
import type { Clock } from '../runtime/clock.js';
import { groupBy } from '../runtime/maps.js';
import type { Screen } from '../runtime/screen.js';
import { naturally, plural, printable } from '../runtime/text.js';
import { PodDetail } from '../topology/pod-detail.js';
import { staysWithNode, type Pod, whyUnschedulable } from '../topology/pod.js';
import type { Topology } from '../topology/topology.js';
import { AdmissionSetup } from './admission-setup.js';
import type { Liveness } from './liveness.js';

export type Target = { kind: 'pod'; namespace: string; name: string } | { kind: 'node'; name: string };

export type Explanation = Target & {
  /** For a node: whether every pod that a drain takes could go now, together. */
  evictable: boolean;
  /** Whether waiting is of no use. */
  never: boolean;
  server: Liveness;
  drain?: RunReport;
  pods: PodExplanation[];
  notes: string[];
};

function podsOf(topology: Topology, target: Target): Pod[] {
  if (target.kind === 'pod') {
    const pod = topology.pods.get(target.namespace, target.name);
    if (!pod) throw new Error(`there is no pod ${target.name} in namespace ${target.namespace}`);
    return [pod];
  }
  if (!topology.nodes.named(target.name)) throw new Error(`there is no node ${target.name}`);
  const pods = [...topology.pods.all()].filter((pod) => pod.node === target.name && !staysWithNode(pod));
  return pods.sort((left, right) => naturally(left.namespace, right.namespace) || naturally(left.name, right.name));
}

function isNever({ obstacles }: PodExplanation): boolean {
  return obstacles.some(({ never }) => never);
}

export async function explainTarget(client: KubeClient, target: Target, clock: Clock): Promise<Explanation> {
  const setup = await AdmissionSetup.read(client);
  const namespace = target.kind === 'pod' ? target.namespace : undefined;
  let unschedulable: PodDetail<string> | undefined;
  const observation = await Observation.take(client, {
    prepare: (topology) => (unschedulable = new PodDetail(topology, whyUnschedulable)),
    clock,
    namespace,
  });
  try {
    const pods: PodExplanation[] = [];
    const groups = groupBy(podsOf(observation.topology, target), (pod) => pod.namespace);
    const server = await setup.liveness(groups.keys());
    for (const [name, group] of groups) {
      const gatekeepers = { ...(await setup.gatekeepersOf(name)), isDown: server.state === 'notRunning' };
      pods.push(...explainPods(observation.state, name, group, gatekeepers, clock.wallTime()));
    }
    const { topology } = observation;
    const drains = runsAmong(topology.nodes.all(), clock.wallTime());
    // A running drain gives its nodes back, and then the replacements can start.
    const mayOpen = drains.some(({ state }) => state === 'running');
    for (const pod of mayOpen ? [] : pods) {
      for (const obstacle of pod.obstacles.filter(({ never }) => !never)) {
        const stuck = obstacle.waitingFor
          .flatMap((name) => topology.pods.get(pod.namespace, name) ?? [])
          .find((each) => unschedulable?.of(each));
        if (!stuck) continue;
        obstacle.never = true;
        obstacle.advice = `Add or uncordon a node that fits ${stuck.name}, which has nowhere to go: ${unschedulable?.of(stuck)}\n${obstacle.advice.replace(/^Wait for .*? replaced\. /, '')}`;
      }
    }
    const isTarget = ({ name }: { name: string }): boolean => target.kind === 'node' && name === target.name;
    const drain = drains.find(({ nodes }) => nodes.some(isTarget));
    const isTouched = drain?.nodes.find(isTarget)?.state === 'touched';
    const notes = [
      ...(server.state === 'running' ? [] : [printable(server.message)]),
      ...(drain ? [headlineOf(drain)] : []),
      ...(isTouched
        ? ["The drain's command has started on this node and has not succeeded, so it may be half done."]
        : []),
      ...setup.notes,
    ];
    const evictable = pods.every((pod) => pod.evictable) && !isTouched && drain?.state !== 'running';
    return { ...target, evictable, never: pods.some(isNever), server, drain, pods, notes };
  } finally {
    observation.stop();
  }
}

function details(pod: PodExplanation, isRunning: boolean): string[] {
  const named = (label: string, names: readonly string[]): string[] =>
    names.length > 0 ? [`${label}: ${names.join(', ')}`] : [];
  const advice = [...new Set(pod.obstacles.map((obstacle) => obstacle.advice))];
  return [
    ...pod.obstacles.map(({ message }) => message),
    ...(pod.evictable && isRunning ? named('Within budget', pod.budgets) : []),
    ...named('Also subject to PodDisruptionBudget', pod.builtInBudgets),
    ...named('Also asked, and free to refuse, is the webhook', pod.otherWebhooks),
    ...pod.notes,
    ...advice.flatMap((text) => text.replace('\nkubectl', '\n  kubectl').split('\n')),
  ].map(printable);
}

export function drawExplanation(
  { kind, name, evictable, never, server, pods, notes }: Explanation,
  screen: Screen,
): string[] {
  const isRunning = server.state !== 'notRunning';
  const paint = (isGood: boolean, text: string): string => screen.paint(isGood ? 'green' : 'red', text);
  const answer = paint(evictable, `${evictable ? 'can' : 'cannot'} be ${kind === 'pod' ? 'evicted' : 'drained'} now`);
  const lines = [`${kind}/${name} ${answer}${never ? ', and never will be as things stand' : ''}.`];
  const quiet = pods.filter((pod) => details(pod, isRunning).length === 0);
  for (const pod of pods) {
    if (kind === 'pod') lines.push(...details(pod, isRunning).map((line) => `  ${line}`));
    else if (!quiet.includes(pod)) {
      lines.push(
        `  ${pod.namespace}/${pod.name} ${paint(pod.evictable, pod.evictable ? 'can go' : isNever(pod) ? 'can never go' : 'must wait')}`,
      );
      lines.push(...details(pod, isRunning).map((line) => `    ${line}`));
    }
  }
  if (quiet.length > 0)
    lines.push(
      `  No budget selects ${kind === 'pod' ? 'it' : `${quiet.length} of its ${plural(pods.length, 'pod')}`}.`,
    );
  return [...lines, ...notes.map((note) => `  ${note}`)];
}
