import type { V1Pod } from '@kubernetes/client-node';
import type { KubeClient } from '../../kube/client.js';
import type { Wire } from '../../kube/identity.js';
import { pathOf, PODS } from '../../kube/resources.js';
import type { Clock } from '../../runtime/clock.js';
import { forEachSettled } from '../../runtime/concurrency.js';
import type { Pod } from '../../topology/pod.js';
import type { Check, FailedSample, Fault } from '../check.js';
import { judgeField } from './field.js';
import { judgeMetric } from './metric-page.js';
import { CheckError, MEBIBYTE, problemOf, readJson, request, TIMEOUT_MS } from './request.js';

type HttpGet = NonNullable<Check['httpGet']>;

interface Address {
  host: string;
  ports: Map<string | undefined, number>;
}

const PODS_AT_ONCE = 8;
const MOST_SAMPLE_MS = 30_000;
const MOST_METRICS_BYTES = 32 * MEBIBYTE;

/** Asks pods, each at the address that its kubelet reports and at no other. */
export class PodChecks {
  /** Read once for each version of a pod, so that pods with no check cost no memory. */
  private readonly addresses = new WeakMap<Pod, Address>();

  constructor(
    private readonly client: KubeClient,
    private readonly clock: Clock,
  ) {}

  /** Stops at the first pod that fails. `suspect` goes first and alone, since it most likely still does. */
  async sample(
    httpGet: HttpGet,
    { expect }: Check,
    pods: readonly Pod[],
    suspect?: string,
  ): Promise<FailedSample | undefined> {
    if (pods.length === 0) return { kind: 'error', subject: 'the budget', problem: 'has no available pod to ask' };
    const giveUpAt = this.clock.now() + MOST_SAMPLE_MS;
    let failure: FailedSample | undefined;
    const ask = async (pod: Pod): Promise<void> => {
      if (failure) return;
      const fault: Fault | undefined =
        this.clock.now() > giveUpAt
          ? { kind: 'error', problem: `was not reached within the ${MOST_SAMPLE_MS / 1000}s that a sample may take` }
          : await this.ask(pod, httpGet, expect).catch((error: unknown) => ({
              kind: 'error',
              problem: problemOf(error),
            }));
      failure ??= fault && { ...fault, subject: pod.name };
    };
    await forEachSettled(
      pods.filter(({ name }) => name === suspect),
      1,
      ask,
    );
    await forEachSettled(
      pods.filter(({ name }) => name !== suspect),
      PODS_AT_ONCE,
      ask,
    );
    return failure;
  }

  private async ask(pod: Pod, httpGet: HttpGet, expect: Check['expect']): Promise<Fault | undefined> {
    const { path = '/', scheme, httpHeaders = [] } = httpGet;
    const { host, ports } = await this.addressOf(pod);
    const port = typeof httpGet.port === 'number' ? httpGet.port : ports.get(httpGet.port);
    if (port === undefined) throw new CheckError(`has no port named ${httpGet.port}`);
    const headers = {
      'user-agent': 'zonewarden',
      ...Object.fromEntries(httpHeaders.map(({ name, value }) => [name, value])),
    };
    const call = { isSecure: scheme === 'HTTPS', rejectUnauthorized: false, host, port, path, headers };
    if (expect?.metric) return request(call, MOST_METRICS_BYTES, (chunks) => judgeMetric(chunks, expect));
    return request(call, MEBIBYTE, async (chunks) => expect && judgeField(await readJson(chunks), expect));
  }

  private async addressOf(pod: Pod): Promise<Address> {
    const known = this.addresses.get(pod);
    if (known) return known;
    const { metadata, spec, status } = await this.client
      .get<Wire<V1Pod>>(pathOf(PODS, pod.namespace, pod.name), TIMEOUT_MS)
      .catch(() => {
        throw new CheckError('could not be read from the API');
      });
    if (metadata?.uid !== pod.uid || !status?.podIP) throw new CheckError('has no address');
    const ports = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].flatMap(
      (container) => container.ports ?? [],
    );
    const address = {
      host: status.podIP,
      ports: new Map(ports.toReversed().map(({ name, containerPort }) => [name, containerPort])),
    };
    this.addresses.set(pod, address);
    return address;
  }
}
