import { createReadStream } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { messageOf } from '../../runtime/errors.js';
import { naturally } from '../../runtime/text.js';
import { InputError } from './input-error.js';

export const STDIN = '<stdin>';
const MOST_MEBIBYTES = 16;
const MANIFEST_NAME = /\.(ya?ml|json)$/i;

const CAUSES: Record<string, string> = { ENOENT: 'there is no such file or folder', EACCES: 'permission denied' };

export function asInputError(file: string, error: unknown): InputError {
  return new InputError({ file }, CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error));
}

async function* walk(folder: string, visited: Set<string>): AsyncGenerator<string> {
  // Links may lead in a circle.
  const real = await realpath(folder);
  if (visited.has(real)) return;
  visited.add(real);
  for (const name of (await readdir(folder)).sort(naturally)) {
    if (name.startsWith('.') || name === 'node_modules') continue;
    const path = join(folder, name);
    const entry = await stat(path).catch(() => undefined);
    if (entry?.isDirectory()) yield* walk(path, visited);
    // A broken link is passed on, so that it is reported.
    else if (MANIFEST_NAME.test(name) && (entry?.isFile() ?? true)) yield path;
  }
}

/** The file itself, whatever it is called, or the YAML and JSON files under a folder. */
export async function filesAt(path: string): Promise<string[]> {
  if (path === '-') return [STDIN];
  if (!(await stat(path)).isDirectory()) return [path];
  const files: string[] = [];
  for await (const file of walk(path, new Set())) files.push(file);
  if (files.length === 0) throw new Error('the folder has no .yaml, .yml or .json file');
  return files;
}

/** UTF-8 or UTF-16, told apart by a byte-order mark or by the zero byte of a first ASCII character. */
function decode(bytes: Buffer): string {
  const [first, second] = bytes;
  const isLittle = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const isBig = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  const text = new TextDecoder(isLittle ? 'utf-16le' : isBig ? 'utf-16be' : 'utf-8').decode(bytes);
  if (text.includes('\0')) throw new Error('it is not text in UTF-8 or UTF-16');
  // Files joined with cat have a mark at the start of each.
  return text.replace(/\r{1,2}\n|\r/g, '\n').replace(/^\uFEFF+/gm, '');
}

export async function readText(file: string, stdin: Readable): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (file === STDIN ? stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    if ((size += chunk.length) > MOST_MEBIBYTES * 1024 * 1024)
      throw new Error(`it is over the limit of ${MOST_MEBIBYTES} MiB. Split it into several files`);
  }
  return decode(Buffer.concat(chunks));
}
