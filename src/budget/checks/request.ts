// HTTP to something that a tenant chose. It follows no redirect, and no error holds any of a body.
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';

export const TIMEOUT_MS = 3000;
export const MEBIBYTE = 1024 * 1024;

/** Its message follows the subject in a sentence, and is safe to show. */
export class CheckError extends Error {}

export function problemOf(error: unknown): string {
  if (error instanceof CheckError) return error.message;
  const { name, code } = error as NodeJS.ErrnoException;
  return `gave no answer (${code ?? name})`;
}

export interface Call extends https.RequestOptions {
  isSecure: boolean;
  body?: string;
}

/** Hands the chunks of a 2xx answer to `read`, which may stop early. */
export async function request<T>(
  { isSecure, body, ...options }: Call,
  mostBytes: number,
  read: (chunks: AsyncIterable<Buffer>) => Promise<T>,
): Promise<T> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  // A connection of its own, as a probe has, so that none outlives its pod.
  const outgoing = (isSecure ? https : http).request({ ...options, signal, agent: false });
  try {
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const refuse = (): void => reject(new CheckError('closed the connection'));
      outgoing.on('response', resolve).on('error', reject).on('close', refuse).end(body);
    });
    const { statusCode = 0 } = response;
    if (statusCode < 200 || statusCode > 299) throw new CheckError(`answered with HTTP ${statusCode}`);
    return await read(limited(response, mostBytes));
  } catch (error) {
    throw signal.aborted ? new CheckError(`gave no answer within ${TIMEOUT_MS / 1000}s`) : error;
  } finally {
    outgoing.destroy();
  }
}

async function* limited(response: AsyncIterable<Buffer>, mostBytes: number): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of response) {
    if ((bytes += chunk.length) > mostBytes) throw new CheckError(`sent more than ${mostBytes / MEBIBYTE} MiB`);
    yield chunk;
    // Node would otherwise read megabytes from this socket before it answered an eviction.
    await nextTurn();
  }
}

export async function readJson(chunks: AsyncIterable<Buffer>): Promise<unknown> {
  const body = await text(chunks);
  try {
    return JSON.parse(body);
  } catch {
    throw new CheckError('sent an answer that is not JSON');
  }
}
