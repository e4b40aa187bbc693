import { urlToHttpOptions } from 'node:url';
import NodeCache from 'node-cache';
import type { KubeClient } from '../../kube/client.js';
import { pathOf, SECRETS } from '../../kube/resources.js';
import type { Check, Fault } from '../check.js';
import type { ChecksSettings } from '../settings.js';
import { CheckError, MEBIBYTE, readJson, request, TIMEOUT_MS } from './request.js';

interface Answer {
  status?: string;
  data?: { resultType?: string; result?: { value?: unknown[]; values?: unknown[][] }[] };
}

const CREDENTIALS_SECONDS = 30;

export function judgeAnswer(answer: Answer | null): Fault | undefined {
  const { resultType, result } = answer?.data ?? {};
  if (answer?.status !== 'success' || !Array.isArray(result)) return { kind: 'error', problem: 'sent no query result' };
  const points =
    resultType === 'scalar' ? [result] : result.flatMap(({ value, values }) => values ?? (value ? [value] : []));
  if (points.length === 0) return { kind: 'error', problem: 'has an empty answer to the query' };
  return points.some(([, value]) => value === 'NaN')
    ? { kind: 'error', problem: 'answers the query with NaN' }
    : undefined;
}

/** Asks only the servers that the administrator names. A tenant learns whether the answer is empty, and nothing else. */
export class PrometheusChecks {
  private readonly secrets = new NodeCache({ stdTTL: CREDENTIALS_SECONDS, checkperiod: 0, useClones: false });

  constructor(
    private readonly client: KubeClient,
    private readonly ownNamespace: string,
    private readonly servers: () => ChecksSettings['prometheus'],
  ) {}

  async ask(
    namespace: string,
    { server: name, query }: NonNullable<Check['prometheus']>,
    variables: Record<'recoveredAt' | 'expectedPods', number>,
  ): Promise<Fault | undefined> {
    const server = Object.hasOwn(this.servers(), name) ? this.servers()[name] : undefined;
    if (!server || server.namespaces?.includes(namespace) === false) {
      throw new CheckError("is not in the chart's checks.prometheus for this namespace");
    }
    const url = new URL(`${server.url.replace(/\/$/, '')}/api/v1/query`);
    const { token, username, password, tenant, 'ca.crt': ca } = await this.credentials(server.secretName);
    const filled = query.replace(
      /\$(recoveredAt|expectedPods)\b/g,
      (_, key: keyof typeof variables) => `${variables[key]}`,
    );
    const call = {
      ...urlToHttpOptions(url),
      ...(username && { auth: `${username}:${password ?? ''}` }),
      isSecure: url.protocol === 'https:',
      ca,
      method: 'POST',
      headers: {
        'content-type': 'application/x-www-form-urlencoded',
        ...(token && { authorization: `Bearer ${token}` }),
        ...(tenant && { 'x-scope-orgid': tenant }),
      },
      body: new URLSearchParams({ query: filled, timeout: `${TIMEOUT_MS / 1000}s` }).toString(),
    };
    return judgeAnswer((await request(call, MEBIBYTE, readJson)) as Answer | null);
  }

  private async credentials(secretName: string | undefined): Promise<Record<string, string | undefined>> {
    if (!secretName) return {};
    const known = this.secrets.get<Record<string, string>>(`secret:${secretName}`);
    if (known) return known;
    const { data = {} } = await this.client
      .get<{ data?: Record<string, string> }>(pathOf(SECRETS, this.ownNamespace, secretName), TIMEOUT_MS)
      .catch(() => {
        throw new CheckError(`cannot be asked, since its Secret ${secretName} could not be read`);
      });
    const decoded = Object.fromEntries(
      Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString().trim()]),
    );
    this.secrets.set(`secret:${secretName}`, decoded);
    return decoded;
  }
}
