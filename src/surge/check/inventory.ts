import type { Readable } from 'node:stream';
import type { KubeClient } from '../../kube/client.js';
import type { KubeObject } from '../../kube/identity.js';
import { CLAIMS, DAEMON_SETS, DEPLOYMENTS, NAMESPACES, NODES, pathOf, PODS, VOLUMES } from '../../kube/resources.js';
import { trimNamespace } from '../../topology/namespace.js';
import { trimNode } from '../../topology/node.js';
import { Topology } from '../../topology/topology.js';
import { trimClaim, trimVolume } from '../storage.js';
import { isSubjectKind, subjectOf, type Subject } from '../subject.js';
import { emptyView, type CachedView } from '../view.js';
import { manifestsIn, type Manifest } from './documents.js';
import { asInputError, filesAt, readText } from './files.js';
import { InputError } from './input-error.js';
import { shapeOf } from './shapes.js';

const CLUSTER_SCOPED = new Set([NODES.kind, NAMESPACES.kind, VOLUMES.kind]);
// Other API groups have kinds of the same name.
const FORMER_APPS_VERSION = /^(apps\/.*|extensions\/.*|v1|)$/;

/** The workloads to judge and what is known around them, gathered from a cluster, from files, or from both. */
export class Inventory {
  readonly view: CachedView;
  readonly workloads: { subject: Subject; locate?: Manifest['locate'] }[] = [];
  readonly errors: InputError[] = [];

  constructor(hasCluster: boolean) {
    this.view = emptyView(new Topology(), hasCluster);
  }

  async addSurroundings(client: KubeClient): Promise<void> {
    for (const resource of [NODES, NAMESPACES, CLAIMS, VOLUMES, PODS]) {
      await client.each<KubeObject>(pathOf(resource), {}, (object) => this.add(resource.kind, object));
    }
  }

  async addRunningWorkloads(client: KubeClient, namespace?: string): Promise<void> {
    for (const resource of [DEPLOYMENTS, DAEMON_SETS]) {
      for (const object of await client.list<KubeObject>(pathOf(resource, namespace))) this.add(resource.kind, object);
    }
  }

  /** What cannot be read goes into `errors`. */
  async addFiles(paths: readonly string[], namespace: string, stdin: Readable): Promise<void> {
    const files = new Set<string>();
    for (const path of paths) {
      try {
        for (const file of await filesAt(path)) files.add(file);
      } catch (error) {
        this.errors.push(asInputError(path, error));
      }
    }
    for (const file of files) {
      try {
        this.addText(await readText(file, stdin), file, namespace);
      } catch (error) {
        this.errors.push(asInputError(file, error));
      }
    }
  }

  addText(text: string, file: string, defaultNamespace: string): void {
    for (const manifest of manifestsIn(text, file)) {
      const { apiVersion, kind } = manifest;
      const object = shapeOf(manifest);
      if (object) {
        const namespace = CLUSTER_SCOPED.has(kind) ? '' : object.metadata?.namespace || defaultNamespace;
        this.add(kind, { ...object, metadata: { ...object.metadata, namespace } }, (field) => manifest.locate(field));
      } else if (isSubjectKind(kind) && FORMER_APPS_VERSION.test(apiVersion)) {
        this.errors.push(new InputError(manifest.locate(['apiVersion']), `a ${kind} needs apiVersion: apps/v1`));
      }
    }
  }

  private add(kind: string, object: KubeObject, locate?: Manifest['locate']): void {
    const { topology, claims, volumes } = this.view;
    if (isSubjectKind(kind)) this.workloads.push({ subject: subjectOf(kind, object), locate });
    else if (kind === NODES.kind) topology.nodes.put(trimNode(object));
    else if (kind === PODS.kind) topology.pods.put(topology.trimPod(object));
    else if (kind === VOLUMES.kind) volumes.put(trimVolume(object));
    else if (kind === NAMESPACES.kind) {
      // Applying a manifest keeps the labels that it does not mention, and a claim's binding.
      const next = trimNamespace(object);
      topology.namespaces.put({ ...next, labels: { ...topology.namespaces.named(next.name)?.labels, ...next.labels } });
    } else {
      const next = trimClaim(object);
      claims.put({ ...next, volumeName: next.volumeName ?? claims.get(next.namespace, next.name)?.volumeName });
    }
  }
}
