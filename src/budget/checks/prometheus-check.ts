import { urlToHttpOptions } from 'node:url';
import type { Check, Fault } from '../check.js';
import type { ChecksSettings } from '../settings.js';
import type { Secrets } from './credentials.js';
import { CheckError, failed, MEBIBYTE, readJson, request, type Allowance } from './request.js';

interface Answer {
  status?: string;
  warnings?: string[];
  data?: { resultType?: string; result?: { value?: unknown[]; values?: unknown[][] }[] };
}

const STRINGS_AND_COMMENTS = /"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`|#.*/g;

export function judgeAnswer(answer: Answer | null, query: string): Fault | undefined {
  const { resultType, result } = answer?.data ?? {};
  if (answer?.status !== 'success' || !Array.isArray(result)) return failed('sent no query result');
  if (answer.warnings?.length) return failed('answers with warnings, so its data may be partial');
  if (resultType !== 'vector' && resultType !== 'matrix') return failed('answers with a scalar, which is never empty');
  const points = result.flatMap(({ value, values }) => values ?? (value ? [value] : [])).map(([, value]) => value);
  if (points.length === 0) return failed('has an empty answer to the query');
  if (points.includes('NaN')) return failed('answers the query with NaN');
  // Without `bool` a comparison keeps the series' own value, and 0 may be the good one.
  const isBool = /[=<>]\s*bool\b/i.test(query.replace(STRINGS_AND_COMMENTS, ''));
  return isBool && points.some((value) => Number(value) === 0)
    ? failed('answers 0 to a query that uses bool')
    : undefined;
}

/** Asks only the servers that the administrator names. A tenant learns whether the answer passes, and nothing else. */
export async function checkPrometheus(
  secrets: Secrets,
  servers: ChecksSettings['prometheus'],
  allowance: Allowance,
  { server: name, query }: NonNullable<Check['prometheus']>,
  variables: Record<string, number>,
): Promise<Fault | undefined> {
  const server = Object.hasOwn(servers, name) ? servers[name] : undefined;
  if (!server || server.namespaces?.includes(allowance.namespace) === false)
    throw new CheckError("is not in the chart's checks.prometheus for this namespace");
  const url = new URL(`${server.url.replace(/\/$/, '')}/api/v1/query`);
  const { headers, tls } = await secrets.read(secrets.ownNamespace, server.secretName, true);
  const filled = query.replace(/\$(recoveredAt|expectedPods)\b/g, (_, key: string) => `${variables[key]}`);
  const call = {
    ...urlToHttpOptions(url),
    ...tls,
    isSecure: url.protocol === 'https:',
    method: 'POST',
    headers: { 'content-type': 'application/x-www-form-urlencoded', ...headers },
    body: new URLSearchParams({ query: filled, timeout: `${allowance.timeoutMs / 1000}s` }).toString(),
    mostBytes: MEBIBYTE,
  };
  return request(call, allowance, (chunks) => readJson(chunks, allowance, (answer) => judgeAnswer(answer, query)));
}
