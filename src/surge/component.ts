// Recognises a workload that runs a part of the control plane.
import type { V1Container } from '@kubernetes/client-node';
import type { Subject } from './subject.js';

const COMPONENTS = ['kube-controller-manager', 'kube-scheduler', 'kube-apiserver'] as const;
type ComponentName = (typeof COMPONENTS)[number];

export interface Component {
  name: ComponentName;
  /** False if it may be a second scheduler, or serve another cluster. */
  isThisClusters: boolean;
}

export const SYSTEM_NAMESPACE = 'kube-system';
const LAUNCHER = /^(|sh|bash|ash|exec|env|flock|go-runner|tini|dumb-init|.*\.lock)$/;
const CONTROL_PLANE_ROLE = /^node-role\.kubernetes\.io\/(control-plane|master)$/;

function baseName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

function commandLine({ command = [], args = [] }: Partial<V1Container>): string {
  return [...command, ...args].join(' ').replaceAll('\\\n', ' ');
}

/** The programs that a container starts, seen through shells and other launchers. */
function programsOf(container: Partial<V1Container>): string[] {
  const entryPoint = baseName(container.image ?? '').replace(/(-(amd64|arm64|arm|ppc64le|s390x))?([:@].*)?$/s, '');
  const line = `${container.command?.length ? '' : entryPoint} ${commandLine(container)}`;
  return line.split(/[;&\n]/).map((statement) => {
    const words = statement.split(/\s+/).filter((word) => !word.startsWith('-') && !word.includes('='));
    const [program = '', subcommand = ''] = words.map(baseName).filter((word) => !LAUNCHER.test(word));
    return program === 'hyperkube' ? `kube-${subcommand.replace(/^kube-/, '')}` : program;
  });
}

function runsOnControlPlane({ pod }: Subject): boolean {
  const terms = pod.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const wanted = terms
    .flatMap(({ matchExpressions = [] }) => matchExpressions)
    .filter(({ operator }) => operator === 'In' || operator === 'Exists');
  return [...Object.keys(pod.nodeSelector ?? {}), ...wanted.map(({ key }) => key)].some((key) =>
    CONTROL_PLANE_ROLE.test(key),
  );
}

/** Undefined too for a scheduler that does not schedule its own replacement. */
export function componentOf(subject: Subject): Component | undefined {
  const { namespace, podLabels, pod } = subject;
  const containers = pod.containers ?? [];
  const programs = containers.flatMap(programsOf);
  const isSystem = namespace === SYSTEM_NAMESPACE;
  const name = COMPONENTS.find((each) => programs.includes(each) || (isSystem && subject.name === each));
  if (!name) return undefined;
  const isThisClusters = isSystem || podLabels.tier === 'control-plane' || runsOnControlPlane(subject);
  if (name !== 'kube-scheduler') return { name, isThisClusters };

  const flags = containers.map(commandLine).join(' ');
  const named = /--scheduler-name[= ](\S+)/.exec(flags)?.[1];
  if (pod.nodeName || (named ?? 'default-scheduler') !== (pod.schedulerName || 'default-scheduler')) return undefined;
  // A configuration file, which we cannot read, is how a second scheduler gets its name.
  const isCalledDefault = [subject.name, podLabels.component, podLabels['k8s-app']].includes(name);
  return { name, isThisClusters: isThisClusters && (isCalledDefault || !/--config[= ]/.test(flags)) };
}

/** Whether its pods start only while one of them runs. */
export function startsItself(subject: Subject): boolean {
  const component = componentOf(subject);
  return component !== undefined && component.isThisClusters && component.name !== 'kube-apiserver';
}
