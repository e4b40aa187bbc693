import type { KubeClient } from '../../kube/client.js';
import { pathOf, PODS } from '../../kube/resources.js';
import { forEachSettled } from '../../runtime/concurrency.js';
import type { Pod, RawPod } from '../../topology/pod.js';
import type { Check, FailedSample, Fault, HttpGet } from '../check.js';
import { shown, type Secrets } from './credentials.js';
import { judgeField } from './field.js';
import { judgeMetric } from './metric-page.js';
import { CheckError, failed, faultOf, MEBIBYTE, readJson, request, type Allowance, type Chunks } from './request.js';

interface Address {
  host: string;
  ports: Map<string | undefined, number>;
}

export interface Question {
  httpGet: HttpGet;
  allowance: Allowance;
  mostBytes: number;
  /** Whether the pod's failure is to be expected, since it has begun to leave. */
  isExcused?: (pod: Pod) => boolean;
  /** `show` makes an answer's text fit for a message. */
  read(chunks: Chunks, pod: Pod, show: (text: string) => string): Promise<Fault | undefined>;
}

const PODS_AT_ONCE = 8;
const TIMEOUTS_PER_SAMPLE = 10;
export const MOST_STREAMED_BYTES = 32 * MEBIBYTE;

export function questionOf(httpGet: HttpGet, { expect }: Check, allowance: Allowance): Question {
  const read: Question['read'] = async (chunks, _pod, show) => {
    if (!expect) return undefined;
    if (expect.metric) return judgeMetric(chunks, expect);
    return readJson(chunks, allowance, (json) => judgeField(json, expect, show));
  };
  return { httpGet, allowance, read, mostBytes: expect?.metric ? MOST_STREAMED_BYTES : MEBIBYTE };
}

/** Asks pods, each at the address that its kubelet reports and at no other. */
export class Pods {
  /** Read once for each version of a pod, so that pods with no check cost no memory. */
  private readonly addresses = new WeakMap<Pod, Address>();

  constructor(
    private readonly client: KubeClient,
    private readonly secrets: Secrets,
  ) {}

  /** Stops at the first pod that fails. `suspect` goes first and alone, since it most likely still does. */
  async askAll(pods: readonly Pod[], question: Question, suspect?: string): Promise<FailedSample | undefined> {
    if (pods.length === 0) return { kind: 'error', subject: 'the budget', problem: 'has no available pod to ask' };
    const { allowance } = question;
    const mostMs = TIMEOUTS_PER_SAMPLE * allowance.timeoutMs;
    const giveUpAt = allowance.now() + mostMs;
    const late = failed(`was not reached within the ${mostMs / 1000}s that a sample may take`);
    let failure: FailedSample | undefined;
    const ask = async (pod: Pod): Promise<void> => {
      const fault = failure ?? (allowance.now() > giveUpAt ? late : await this.ask(pod, question));
      if (fault && !question.isExcused?.(pod)) failure ??= { ...fault, subject: pod.name };
    };
    const [first, others] = [pods.find(({ name }) => name === suspect), pods.filter(({ name }) => name !== suspect)];
    if (first) await ask(first);
    await forEachSettled(others, PODS_AT_ONCE, ask);
    return failure;
  }

  async ask(pod: Pod, question: Question): Promise<Fault | undefined> {
    const { httpGet, allowance, mostBytes } = question;
    const { path = '/', scheme, httpHeaders = [], secretName } = httpGet;
    try {
      const { headers: own, tls, secrets } = await this.secrets.read(pod.namespace, secretName);
      const { host, ports } = await this.addressOf(pod);
      // No name is all digits, so that is a number in quotes.
      const port = /^\d+$/.test(`${httpGet.port}`) ? Number(httpGet.port) : ports.get(`${httpGet.port}`);
      if (port === undefined) throw new CheckError(`has no port named ${httpGet.port}`);
      const given = Object.fromEntries(httpHeaders.map(({ name, value }) => [name.toLowerCase(), value]));
      const headers = { 'user-agent': 'zonewarden', ...given, ...own };
      // Certificates seldom name a pod's address, so the name is verified only where a Host header gives one.
      const trust = { rejectUnauthorized: false, ...tls, ...(!given.host && { checkServerIdentity: () => undefined }) };
      const call = { isSecure: scheme === 'HTTPS', ...trust, host, port, path, headers, mostBytes };
      return await request(call, allowance, (chunks) => question.read(chunks, pod, (text) => shown(text, secrets)));
    } catch (error) {
      return faultOf(error);
    }
  }

  async addressOf(pod: Pod): Promise<Address> {
    const known = this.addresses.get(pod);
    if (known) return known;
    const { metadata, spec, status } = await this.client
      .get<RawPod>(pathOf(PODS, pod.namespace, pod.name))
      .catch(() => {
        throw new CheckError('could not be read from the API');
      });
    if (metadata?.uid !== pod.uid || !status?.podIP) throw new CheckError('has no address');
    const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
    const ports = containers.flatMap((container) => container.ports ?? []).reverse();
    const address = { host: status.podIP, ports: new Map(ports.map((port) => [port.name, port.containerPort])) };
    this.addresses.set(pod, address);
    return address;
  }
}
