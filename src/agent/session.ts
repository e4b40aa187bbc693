import { setMaxListeners } from 'node:events';
import { ApiError, KubeClient } from '../kube/client.js';
import { Collection } from '../kube/collection.js';
import { EventRecorder } from '../kube/events.js';
import { identityOf } from '../kube/identity.js';
import { STALE_AFTER_MS } from '../kube/informer-set.js';
import { Informer, type Connection } from '../kube/informer.js';
import type { ClientConfig } from '../kube/kubeconfig.js';
import { CONFIG_MAPS, pathOf, PODS, SECRETS, SERVICE_ACCOUNTS } from '../kube/resources.js';
import type { Clock } from '../runtime/clock.js';
import { CALL_TIMEOUT_MS, type Witness } from './api-servers.js';
import type { NodePod, RawPod } from './pod.js';
import type { Entries, SourceData, SourceKind } from './sources.js';

function entriesOf(data: Record<string, string> | undefined, encoding: BufferEncoding): Entries {
  return new Map(Object.entries(data ?? {}).map(([key, value]) => [key, Buffer.from(value, encoding)]));
}

/** What the live agent learns through one address of the API. */
export class Session {
  readonly events: EventRecorder;
  private readonly clock: Clock;
  readonly client: KubeClient;
  private readonly fieldSelector: string;
  private readonly views = new Map<string, { watch: Informer<RawPod, NodePod>; pods: Collection<NodePod> }>();
  private readonly stopper = new AbortController();

  constructor(
    config: ClientConfig,
    readonly node: string,
    { namespaces, log, clock }: { namespaces: readonly string[] } & Pick<Connection, 'log' | 'clock'>,
    onChange: () => void,
  ) {
    this.clock = clock;
    this.client = new KubeClient(config);
    const fieldSelector = (this.fieldSelector = `spec.nodeName=${node}`);
    const connection = { client: this.client, log, clock, signal: this.stopper.signal };
    setMaxListeners(0, connection.signal);
    this.events = new EventRecorder(connection);
    const trim = (raw: RawPod): NodePod => ({ ...identityOf(raw), raw });
    for (const namespace of namespaces) {
      const pods = new Collection<NodePod>();
      pods.onChange(onChange);
      const watch = new Informer(connection, { resource: PODS, namespace, fieldSelector, into: pods, trim }).start();
      this.views.set(namespace, { watch, pods });
    }
  }

  /** The node's pods, for each namespace whose view can be trusted now. */
  pods(): Map<string, NodePod[]> {
    const fresh = [...this.views].filter(([, { watch }]) => !watch.failure && this.isRecent(watch, STALE_AFTER_MS));
    return new Map(fresh.map(([namespace, { pods }]) => [namespace, [...pods.all()]]));
  }

  wasAuthorisedWithin(milliseconds: number): boolean {
    return [...this.views.values()].some(({ watch }) => this.isRecent(watch, milliseconds));
  }

  /** The HTTP code that each namespace gives for its pods now, or 0 for no answer. */
  accessCodes(): Promise<number[]> {
    const query = new URLSearchParams({ fieldSelector: this.fieldSelector, resourceVersion: '0' }).toString();
    const codes = [...this.views.keys()].map((namespace) =>
      this.client.findDated(`${pathOf(PODS, namespace)}?${query}`, CALL_TIMEOUT_MS).then(
        () => 200,
        (error: unknown) => (error instanceof ApiError ? error.code : 0),
      ),
    );
    return Promise.all(codes);
  }

  async read(kind: SourceKind, namespace: string, name: string): Promise<SourceData | undefined> {
    type Raw = Partial<Record<'data' | 'binaryData', Record<string, string>>>;
    const path = pathOf(kind === 'Secret' ? SECRETS : CONFIG_MAPS, namespace, name);
    const found = await this.client.findDated<Raw>(path, CALL_TIMEOUT_MS).catch((error: unknown) => {
      // A parser's message quotes the body.
      throw error instanceof SyntaxError ? new Error(`the answer for ${kind} ${name} is not JSON`) : error;
    });
    if (!found) return undefined;
    const { data, binaryData } = found.body;
    return {
      data: entriesOf(data, kind === 'Secret' ? 'base64' : 'utf8'),
      binaryData: entriesOf(binaryData, 'base64'),
    };
  }

  /** Where the server that answers says it can be reached without a Service. */
  async advertisedServers(): Promise<string[]> {
    type Versions = { serverAddressByClientCIDRs?: { serverAddress: string }[] };
    const found = await this.client.findDated<Versions>('/api', CALL_TIMEOUT_MS);
    return found?.body.serverAddressByClientCIDRs?.map(({ serverAddress }) => `https://${serverAddress}`) ?? [];
  }

  async witness(): Promise<Witness> {
    type Review = { status: { userInfo: { username: string } } };
    const { status } = await this.client.create<Review>('/apis/authentication.k8s.io/v1/selfsubjectreviews', {});
    const path = pathOf(SERVICE_ACCOUNTS, status.userInfo.username.split(':')[2], 'zonewarden-agent-witness', 'token');
    return (await this.client.create<{ status: Witness }>(path, { spec: { expirationSeconds: 365 * 86_400 } })).status;
  }

  close(): void {
    this.stopper.abort();
    this.client.close();
  }

  private isRecent({ confirmedAt }: Informer<RawPod, NodePod>, milliseconds: number): boolean {
    return confirmedAt !== undefined && this.clock.now() - confirmedAt < milliseconds;
  }
}
