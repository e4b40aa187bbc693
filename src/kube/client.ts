import type { IncomingMessage } from 'node:http';
import { setImmediate as nextIteration } from 'node:timers/promises';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { jittered, pause, systemClock } from '../runtime/clock.js';
import { KeyedLimit } from '../runtime/concurrency.js';
import { messageOf } from '../runtime/errors.js';
import { entryOf } from '../runtime/maps.js';
import { loadKubeconfig, type ClientConfig } from './kubeconfig.js';
import { ListReader } from './list-reader.js';
import { Transport, type Call, type Pool } from './transport.js';

const DEFAULT_TIMEOUT_MS = 10_000;
const LIST_TIMEOUT_MS = 60_000;
const PAGE_SIZE = 500;
const RETRY_MS = 250;
// One namespace's calls at once, so that it cannot fill a pool.
const PER_NAMESPACE: Partial<Record<Pool, number>> = { approvals: 16, background: 8, lookUps: 4 };

export class ApiError extends Error {
  retryAfterMs?: number;

  constructor(
    readonly code: number,
    message: string,
    readonly details: { kind?: string; causes?: { reason?: string; message?: string }[] } = {},
  ) {
    super(message);
  }

  /** How long to wait before asking again. */
  waitMs(): number {
    return this.retryAfterMs ?? jittered(RETRY_MS);
  }
}

/** How long the API server asked us to wait, if that is what the error is. */
export function throttledMs(error: unknown): number | undefined {
  return error instanceof ApiError && error.code === 429 ? error.waitMs() : undefined;
}

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

/** No answer, or one that asks for patience. Draining a control-plane node brings these about. */
export function isTransient(error: unknown): boolean {
  return !(error instanceof ApiError) || error.code === 429 || error.code >= 500;
}

/** For `.catch`: turns the given HTTP codes into `undefined`. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  };
}

export interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

export type Query = Record<string, string>;

async function textOf(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of bodyOf(response)) chunks.push(chunk as Buffer);
  return Buffer.concat(chunks).toString();
}

async function errorOf(response: IncomingMessage): Promise<ApiError> {
  const code = response.statusCode ?? 0;
  const text = await textOf(response);
  try {
    const { message, details } = JSON.parse(text) as Partial<ApiError>;
    return new ApiError(code, message ?? `HTTP ${code}`, details ?? {});
  } catch {
    return new ApiError(code, `HTTP ${code}: ${text.slice(0, 200).trim()}`);
  }
}

function bodyOf(response: IncomingMessage): Readable {
  return response.headers['content-encoding'] === 'gzip'
    ? pipeline(response, createGunzip({ chunkSize: 64 * 1024 }), () => undefined)
    : response;
}

/** With `callerRetries`, a 429 is thrown at once. */
export interface Retries {
  callerRetries?: boolean;
  onWarning?: (text: string) => void;
}

type Request = Omit<Call, 'timeoutMs' | 'pool'> & Partial<Call> & Retries;

/** JSON calls to the Kubernetes API. Any answer outside 2xx is an ApiError. */
export class KubeClient {
  /** How long to keep asking after a 403 from RBAC, which an API server gives for a moment as it starts. */
  forbiddenPatienceMs = 0;
  private readonly transport: Transport;
  private readonly limit?: KeyedLimit;

  constructor(
    source: ClientConfig | Transport,
    private readonly pool: Pool = 'command',
    private readonly siblings = new Map<Pool, KubeClient>(),
  ) {
    this.transport = source instanceof Transport ? source : new Transport(source);
    const atOnce = PER_NAMESPACE[pool];
    if (atOnce) this.limit = new KeyedLimit(atOnce);
  }

  /** The same client on other connections. Only the server, which starts from `background`, has several. */
  on(pool: Pool): KubeClient {
    if (this.pool === 'command' && pool !== 'background') return this;
    return entryOf(this.siblings, pool, () => new KubeClient(this.transport, pool, this.siblings));
  }

  static fromFile(kubeconfig: string): KubeClient {
    return new KubeClient(loadKubeconfig([kubeconfig], {}).config);
  }

  async get<T>(path: string, timeoutMs?: number): Promise<T> {
    return (await this.call<T>({ method: 'GET', path, timeoutMs })).body;
  }

  /** The object, or `undefined` if there is none. */
  find<T>(path: string): Promise<T | undefined> {
    return this.get<T>(path).catch(ignoring(404));
  }

  /** Like `find`, with the time on the API server's clock, which is the one that stamps objects. */
  findDated<T>(
    path: string,
    timeoutMs?: number,
    retries?: Retries,
  ): Promise<{ body: T; serverTime: number } | undefined> {
    return this.call<T>({ method: 'GET', path, timeoutMs, ...retries }).catch(ignoring(404));
  }

  create<T>(path: string, object: object, timeoutMs?: number, retries?: Retries): Promise<T> {
    return this.write('POST', path, object, undefined, timeoutMs, retries);
  }

  replace<T>(path: string, object: object, timeoutMs?: number, retries?: Retries): Promise<T> {
    return this.write('PUT', path, object, undefined, timeoutMs, retries);
  }

  mergePatch<T>(path: string, patch: object): Promise<T> {
    return this.write('PATCH', path, patch, 'application/merge-patch+json');
  }

  strategicPatch<T>(path: string, patch: object): Promise<T> {
    return this.write('PATCH', path, patch, 'application/strategic-merge-patch+json');
  }

  jsonPatch<T>(path: string, operations: readonly object[]): Promise<T> {
    return this.write('PATCH', path, operations, 'application/json-patch+json');
  }

  /** Server-side apply, without force. */
  apply<T>(path: string, object: object, fieldManager: string): Promise<T> {
    const query = new URLSearchParams({ fieldManager }).toString();
    return this.write('PATCH', `${path}?${query}`, object, 'application/apply-patch+yaml');
  }

  delete<T>(path: string, options: object = {}): Promise<T> {
    return this.write('DELETE', path, options);
  }

  /** Hands over each item of a paged list as it arrives. Gives the list's resource version. */
  async each<T>(path: string, query: Query, onItem: (item: T) => void, signal?: AbortSignal): Promise<string> {
    for (let token: string | undefined; ;) {
      const parameters = new URLSearchParams({ ...query, limit: `${PAGE_SIZE}`, ...(token && { continue: token }) });
      const call = {
        method: 'GET',
        path: `${path}?${parameters.toString()}`,
        timeoutMs: LIST_TIMEOUT_MS,
        signal,
        acceptsGzip: true,
      };
      const reader = new ListReader(onItem);
      await this.exchange(call, async (response) => {
        for await (const chunk of bodyOf(response)) {
          reader.push(chunk as Buffer);
          // Node would otherwise read megabytes from this one socket before it answered a request on another.
          await nextIteration();
        }
      });
      const { metadata } = reader.end() as Page<T>;
      if (!(token = metadata.continue)) return metadata.resourceVersion;
    }
  }

  async list<T>(path: string, query: Query = {}): Promise<T[]> {
    const items: T[] = [];
    await this.each<T>(path, query, (item) => items.push(item));
    return items;
  }

  /** Hands over each line of a streamed answer. Resolves only if the server ended the stream cleanly. */
  async stream(path: string, timeoutMs: number, signal: AbortSignal, onLine: (line: string) => void): Promise<void> {
    const response = await this.send({ method: 'GET', path, timeoutMs, signal, pool: 'vital' });
    let partial = '';
    for await (const chunk of response.setEncoding('utf8')) {
      const lines = (partial + (chunk as string)).split('\n');
      partial = lines.pop() ?? '';
      for (const line of lines) if (line) onLine(line);
    }
    if (partial || !response.complete) throw new Error('the stream was cut short');
  }

  async may(resourceAttributes: object): Promise<boolean> {
    const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
    return (await this.create<{ status: { allowed: boolean } }>(path, { spec: { resourceAttributes } })).status.allowed;
  }

  close(): void {
    this.transport.close();
  }

  private async write<T>(
    method: string,
    path: string,
    body: object,
    contentType?: string,
    timeoutMs?: number,
    retries?: Retries,
  ): Promise<T> {
    return (await this.call<T>({ method, path, body: JSON.stringify(body), contentType, timeoutMs, ...retries })).body;
  }

  private call<T>(call: Request): Promise<{ body: T; serverTime: number }> {
    return this.exchange(call, async (response) => ({
      body: JSON.parse(await textOf(response)) as T,
      serverTime: Date.parse(response.headers.date ?? '') || 0,
    }));
  }

  /** Asks again for as long as the API server asks for patience, and the call's time allows. */
  private async exchange<T>(call: Request, read: (response: IncomingMessage) => Promise<T>): Promise<T> {
    const { timeoutMs = DEFAULT_TIMEOUT_MS, path } = call;
    const startedAt = systemClock.now();
    const spentMs = (): number => systemClock.now() - startedAt;
    for (;;) {
      const attempt = async (): Promise<T> => {
        const leftMs = this.limit ? timeoutMs - spentMs() : timeoutMs;
        if (leftMs <= 0)
          throw new Error(`the API server did not answer the namespace's earlier calls within ${timeoutMs} ms`);
        return read(await this.send(Object.assign({}, call, { pool: this.pool, timeoutMs: leftMs })));
      };
      try {
        return await (this.limit?.run(/\/namespaces\/([^/]+)\//.exec(path)?.[1] ?? '', attempt) ?? attempt());
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        const waitMs = error.waitMs();
        // An eviction's 429 is an answer, and its caller has a pace of its own.
        const isOursToRetry = !call.callerRetries && !path.includes('/eviction');
        const isThrottled = error.code === 429 && isOursToRetry && spentMs() + waitMs < timeoutMs;
        const isEarly =
          error.code === 403 && / is forbidden: User /.test(error.message) && spentMs() < this.forbiddenPatienceMs;
        if (!(isThrottled || isEarly) || call.signal?.aborted) throw error;
        await pause(systemClock, waitMs, call.signal);
      }
    }
  }

  private async send(call: Call & Retries): Promise<IncomingMessage> {
    const response = await this.transport.send(call).catch((error: unknown) => {
      throw new Error(`cannot reach the API server at ${this.transport.server.origin}: ${messageOf(error)}`);
    });
    for (const header of (call.onWarning && response.headersDistinct.warning) ?? [])
      call.onWarning?.(header.replace(/^\d+ \S+ "|"$/g, '').replace(/\\(.)/g, '$1'));
    if ((response.statusCode ?? 0) < 300) return response;
    const error = await errorOf(response);
    error.retryAfterMs = Math.max(0, Number(response.headers['retry-after'])) * 1000 || undefined;
    throw error;
  }
}
