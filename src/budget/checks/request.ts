// HTTP to something that a tenant chose. It follows no redirect, and no error holds any of a body.
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { pause, type Clock } from '../../runtime/clock.js';
import type { FairShare } from '../../runtime/fair-share.js';
import type { Fault } from '../check.js';

export const MEBIBYTE = 1024 * 1024;
// What Node spends on a connection after it has been asked for, as measured.
const [CONNECTION_MS, HANDSHAKE_MS] = [0.5, 4];

/** Its message follows the subject in a sentence, and is safe to show. */
export class CheckError extends Error {}

export function failed(problem: string): Fault {
  return { kind: 'error', problem };
}

export function faultOf(error: unknown): Fault {
  if (error instanceof CheckError) return failed(error.message);
  const { name, code = name } = error as NodeJS.ErrnoException;
  if (/CERT|SIGNATURE/.test(code)) return failed(`could not be verified, or refused our certificate (${code})`);
  const mesh = ". Under a service mesh's strict mTLS, such as Istio's, make that port permissive";
  return failed(`gave no answer (${code})${code === 'ECONNRESET' ? mesh : ''}`);
}

/** What one sample may spend. */
export class Allowance {
  /** The time spent waiting for turns, which counts towards no time-out. */
  private waitedMs = 0;
  private waiting = 0;
  private waitingSince = 0;

  constructor(
    readonly clock: Clock,
    private readonly share: FairShare,
    readonly namespace: string,
    readonly timeoutMs: number,
  ) {}

  now(): number {
    return (this.waiting > 0 ? this.waitingSince : this.clock.now()) - this.waitedMs;
  }

  /** Waits until the namespace may do more, and gives the time. */
  async turn(): Promise<number> {
    if (this.waiting++ === 0) this.waitingSince = this.clock.now();
    await this.share.turn(this.namespace);
    if (--this.waiting === 0) this.waitedMs += this.clock.now() - this.waitingSince;
    return this.clock.now();
  }

  charge(since: number): void {
    this.share.charge(this.namespace, since);
  }

  /** Does the work in a turn. `untimedMs` is for what it leaves Node to do later. */
  async spend<T>(work: () => T, untimedMs = 0): Promise<T> {
    await this.turn();
    return this.share.spend(this.namespace, work, untimedMs);
  }
}

export interface Call extends https.RequestOptions {
  isSecure: boolean;
  body?: string;
  mostBytes: number;
}

export type Chunks = AsyncIterable<Buffer>;

/** Hands the chunks of a 2xx answer to `read`, which may stop early. */
export async function request<T>(call: Call, allowance: Allowance, read: (chunks: Chunks) => Promise<T>): Promise<T> {
  const { isSecure, body, mostBytes, ...options } = call;
  // A connection of its own, as a probe has, so that none outlives its pod.
  const connect = (): http.ClientRequest => (isSecure ? https : http).request({ ...options, agent: false });
  const outgoing = await allowance.spend(connect, isSecure ? HANDSHAKE_MS : CONNECTION_MS);
  const [over, deadline] = [new AbortController(), allowance.now() + allowance.timeoutMs];
  const expire = async (): Promise<never> => {
    while (!over.signal.aborted && allowance.now() < deadline)
      await pause(allowance.clock, deadline - allowance.now(), over.signal);
    throw new CheckError(`gave no answer within ${allowance.timeoutMs / 1000}s`);
  };
  const answer = async (): Promise<T> => {
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const refuse = (): void => reject(new CheckError('closed the connection'));
      outgoing.on('response', resolve).on('error', reject).on('close', refuse).end(body);
    });
    const { statusCode = 0 } = response;
    if (statusCode < 200 || statusCode > 299) throw new CheckError(`answered with HTTP ${statusCode}`);
    return read(limited(response, mostBytes, allowance));
  };
  try {
    return await Promise.race([answer(), expire()]);
  } finally {
    over.abort();
    outgoing.destroy();
  }
}

async function* limited(body: Chunks, mostBytes: number, allowance: Allowance): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of body) {
    if ((bytes += chunk.length) > mostBytes) throw new CheckError(`sent more than ${mostBytes / MEBIBYTE} MiB`);
    const since = await allowance.turn();
    try {
      yield chunk;
    } finally {
      allowance.charge(since);
    }
  }
}

export async function readJson<T>(chunks: Chunks, allowance: Allowance, read: (json: never) => T): Promise<T> {
  const body = await text(chunks);
  return allowance
    .spend(() => read(JSON.parse(body) as never))
    .catch(() => {
      throw new CheckError('sent an answer that is not JSON');
    });
}
