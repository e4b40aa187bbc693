import { resolve, sep } from 'node:path';
import type { Readable } from 'node:stream';
import { ignoring, type KubeClient } from '../../kube/client.js';
import type { KubeObject } from '../../kube/identity.js';
import {
  CLAIMS,
  DAEMON_SETS,
  DEPLOYMENTS,
  NAMESPACES,
  NODES,
  pathOf,
  PODS,
  VOLUMES,
  ARGO_ROLLOUTS,
  CSI_DRIVERS,
  QUOTAS,
  STORAGE_CLASSES,
  type Resource,
} from '../../kube/resources.js';
import { entryOf } from '../../runtime/maps.js';
import { naturally } from '../../runtime/text.js';
import { trimNamespace } from '../../topology/namespace.js';
import { trimNode } from '../../topology/node.js';
import { Topology } from '../../topology/topology.js';
import { trimQuota } from '../quota.js';
import { trimClaim, trimVolume, trimDriver, trimStorageClass, type Claim } from '../storage.js';
import { isSubjectKind, subjectOf, type Subject } from '../subject.js';
import { emptyView, type CachedView } from '../view.js';
import { manifestsIn, type Manifest } from './documents.js';
import { asInputError, filesAt, readText } from './files.js';
import { InputError, type Place } from './input-error.js';
import { shapeOf } from './shapes.js';

const CLUSTER_SCOPED = new Set([NODES, NAMESPACES, VOLUMES, STORAGE_CLASSES, CSI_DRIVERS].map(({ kind }) => kind));
// Other API groups have kinds of the same name.
const FORMER_APPS_VERSION = /^(apps\/.*|extensions\/.*|v1|)$/;
const NOT_JUDGED = /^(apps\.kruise\.io\/\w+ (DaemonSet|CloneSet)|(apps\.openshift\.io\/)?v1 DeploymentConfig)$/;

interface Definition {
  file: string;
  /** Of equally near claims, the one that fewest pods can share is taken. */
  strictness: number;
  apply(): void;
}

/** How many leading parts two paths share. */
function nearness(one: string, other: string): number {
  const [left, right] = [resolve(one).split(sep), resolve(other).split(sep)];
  const index = left.findIndex((part, at) => part !== right[at]);
  return index < 0 ? Infinity : index;
}

/** The workloads to judge and what is known around them, gathered from a cluster, from files, or from both. */
export class Inventory {
  readonly view: CachedView;
  readonly workloads: { subject: Subject; locate?: Manifest['locate'] }[] = [];
  /** Workloads that surge in ways that the rules do not know. */
  readonly skipped: { kind: string; namespace: string; name: string; why: string; place: Place }[] = [];
  readonly errors: InputError[] = [];
  /** By kind, namespace and name. */
  private readonly definitions = new Map<string, Definition[]>();
  private readonly liveClaims = new Map<string, Claim>();

  constructor(hasCluster: boolean) {
    this.view = emptyView(new Topology(), hasCluster);
  }

  async addSurroundings(client: KubeClient): Promise<void> {
    for (const resource of [NODES, NAMESPACES, CLAIMS, VOLUMES, PODS]) await this.addAll(client, resource);
    // The rules can do without these, so they need no further right.
    for (const resource of [STORAGE_CLASSES, CSI_DRIVERS, QUOTAS])
      await this.addAll(client, resource).catch(ignoring(403));
  }

  async addRunningWorkloads(client: KubeClient, namespace?: string): Promise<void> {
    for (const resource of [DEPLOYMENTS, DAEMON_SETS]) await this.addAll(client, resource, namespace);
    await this.addAll(client, ARGO_ROLLOUTS, namespace).catch(ignoring(403, 404));
  }

  /** What cannot be read goes into `errors`. The files are taken by name, so that their order changes no verdict. */
  async addFiles(paths: readonly string[], namespace: string, stdin: Readable): Promise<void> {
    const note =
      (file: string) =>
      (error: unknown): undefined =>
        void this.errors.push(asInputError(file, error));
    const files = new Set<string>();
    for (const path of paths) for (const file of (await filesAt(path).catch(note(path))) ?? []) files.add(file);
    for (const file of [...files].sort(naturally))
      await readText(file, stdin)
        .then((text) => this.addText(text, file, namespace))
        .catch(note(file));
  }

  addText(text: string, file: string, defaultNamespace: string): void {
    for (const manifest of manifestsIn(text, file)) {
      try {
        if (manifest instanceof InputError) throw manifest;
        this.addManifest(manifest, defaultNamespace);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        this.errors.push(error);
      }
    }
  }

  /** Gives a function that, where several files define one object, puts the one nearest to a file into the view. */
  focuser(): (file: string) => void {
    const clashes = [...this.definitions.values()].filter((all) => all.length > 1);
    return (file) => {
      for (const all of clashes) {
        const farthestFirst = all.toSorted(
          (left, right) => nearness(file, left.file) - nearness(file, right.file) || left.strictness - right.strictness,
        );
        farthestFirst.at(-1)?.apply();
      }
    };
  }

  private addAll(client: KubeClient, resource: Resource, namespace?: string): Promise<unknown> {
    return client.each<KubeObject>(pathOf(resource, namespace), {}, (object) => this.add(resource.kind, object));
  }

  private addManifest(manifest: Manifest, defaultNamespace: string): void {
    const { apiVersion, kind } = manifest;
    const shaped = shapeOf(manifest);
    const { metadata, spec } = (shaped ?? manifest.object) as KubeObject & {
      spec?: { workloadRef?: object; accessModes?: string[] };
    };
    const namespace = CLUSTER_SCOPED.has(kind) ? '' : metadata?.namespace || defaultNamespace;
    const place = manifest.locate([]);
    const skip = (why: string): void =>
      void this.skipped.push({ kind, namespace, name: metadata?.name ?? '', why, place });
    if (!shaped) {
      if (NOT_JUDGED.test(`${apiVersion} ${kind}`))
        skip(`the rules do not know how a ${kind} of ${apiVersion} is updated`);
      else if (kind !== 'Rollout' && isSubjectKind(kind) && FORMER_APPS_VERSION.test(apiVersion))
        throw new InputError(manifest.locate(['apiVersion']), `a ${kind} needs apiVersion: apps/v1`);
      return;
    }
    if (kind === 'Rollout' && spec?.workloadRef) return skip('its pods are described by its workloadRef');
    const apply = (): void => this.add(kind, { ...shaped, metadata: { ...metadata, namespace } }, manifest.locate);
    apply();
    if (isSubjectKind(kind) || kind === PODS.kind) return;
    const strictness = ['ReadWriteOnce', 'ReadWriteOncePod'].indexOf(spec?.accessModes?.join() ?? '');
    const key = `${kind} ${namespace}/${metadata?.name}`;
    entryOf(this.definitions, key, () => []).push({ file: place.file, strictness, apply });
  }

  private add(kind: string, object: KubeObject, locate?: Manifest['locate']): void {
    const { topology, claims, volumes, classes, drivers, quotas } = this.view;
    if (isSubjectKind(kind)) this.workloads.push({ subject: subjectOf(kind, object), locate });
    else if (kind === NODES.kind) topology.nodes.put(trimNode(object));
    else if (kind === PODS.kind) topology.pods.put(topology.trimPod(object));
    else if (kind === VOLUMES.kind) volumes.put(trimVolume(object));
    else if (kind === STORAGE_CLASSES.kind) classes.put(trimStorageClass(object));
    else if (kind === CSI_DRIVERS.kind) drivers.put(trimDriver(object));
    else if (kind === QUOTAS.kind) quotas.put(trimQuota(object));
    else if (kind === NAMESPACES.kind) {
      // Applying a manifest keeps the labels that it does not mention, and a claim's binding.
      const next = trimNamespace(object);
      topology.namespaces.put({ ...next, labels: { ...topology.namespaces.named(next.name)?.labels, ...next.labels } });
    } else {
      const next = trimClaim(object);
      const key = `${next.namespace}/${next.name}`;
      if (!locate) this.liveClaims.set(key, next);
      const { volumeName, className } = this.liveClaims.get(key) ?? {};
      claims.put({ ...next, volumeName: next.volumeName ?? volumeName, className: next.className ?? className });
    }
  }
}
