import type { IncomingMessage } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../runtime/errors.js';
import { ListReader } from './list-reader.js';
import { Transport, type Call } from './transport.js';

const DEFAULT_TIMEOUT_MS = 10_000;
const LIST_TIMEOUT_MS = 60_000;
const PAGE_SIZE = 500;

export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly details: { kind?: string } = {},
  ) {
    super(message);
  }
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
  for await (const chunk of response) chunks.push(chunk as Buffer);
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

/** JSON calls to the Kubernetes API. Any answer outside 2xx is an ApiError. */
export class KubeClient {
  private readonly transport: Transport;

  constructor(config: KubeConfig) {
    this.transport = new Transport(config);
  }

  static fromFile(kubeconfig: string): KubeClient {
    const config = new KubeConfig();
    config.loadFromFile(kubeconfig);
    return new KubeClient(config);
  }

  async get<T>(path: string): Promise<T> {
    return (await this.call<T>({ method: 'GET', path })).body;
  }

  /** The object, or `undefined` if there is none. */
  find<T>(path: string): Promise<T | undefined> {
    return this.get<T>(path).catch(ignoring(404));
  }

  /** Like `find`, with the time on the API server's clock, which is the one that stamps objects. */
  findDated<T>(path: string, timeoutMs?: number): Promise<{ body: T; serverTime: number } | undefined> {
    return this.call<T>({ method: 'GET', path, ...(timeoutMs && { timeoutMs }) }).catch(ignoring(404));
  }

  /** Like `get`, on connections that no approval uses. */
  async getInBackground<T>(path: string, timeoutMs: number): Promise<T> {
    return (await this.call<T>({ method: 'GET', path, timeoutMs, isLongLived: true })).body;
  }

  create<T>(path: string, object: object): Promise<T> {
    return this.write('POST', path, object);
  }

  replace<T>(path: string, object: object): Promise<T> {
    return this.write('PUT', path, object);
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
      const call = { method: 'GET', path: `${path}?${parameters.toString()}`, timeoutMs: LIST_TIMEOUT_MS, signal };
      const reader = new ListReader(onItem);
      for await (const chunk of await this.send(call)) {
        reader.push(chunk as Buffer);
        // Node would otherwise read megabytes from this one socket before it answered a request on another.
        await nextTurn();
      }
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
    const response = await this.send({ method: 'GET', path, timeoutMs, signal, isLongLived: true });
    let partial = '';
    for await (const chunk of response.setEncoding('utf8')) {
      const lines = (partial + (chunk as string)).split('\n');
      partial = lines.pop() ?? '';
      for (const line of lines) if (line) onLine(line);
    }
    if (partial || !response.complete) throw new Error('the stream was cut short');
  }

  close(): void {
    this.transport.close();
  }

  private async write<T>(method: string, path: string, body: object, contentType?: string): Promise<T> {
    return (await this.call<T>({ method, path, body: JSON.stringify(body), contentType })).body;
  }

  private async call<T>(call: Omit<Call, 'timeoutMs'> & Partial<Call>): Promise<{ body: T; serverTime: number }> {
    const response = await this.send({ timeoutMs: DEFAULT_TIMEOUT_MS, ...call });
    const body = JSON.parse(await textOf(response)) as T;
    return { body, serverTime: Date.parse(response.headers.date ?? '') || 0 };
  }

  private async send(call: Call): Promise<IncomingMessage> {
    const response = await this.transport.send(call).catch((error: unknown) => {
      throw new Error(`cannot reach the API server at ${this.transport.server.origin}: ${messageOf(error)}`);
    });
    if ((response.statusCode ?? 0) >= 300) throw await errorOf(response);
    return response;
  }
}
