// Reads the copies that one answer lists, as it arrives: a whole page would stall the event loop and swell the heap.
import { JSONParser, TokenType } from '@streamparser/json';
import type { CopySource } from '../copies.js';
import { stepsOf, valuesAt } from './field.js';
import { visitSeries } from './metric-page.js';
import { CheckError, MEBIBYTE, type Chunks } from './request.js';

// Each value costs the parser as much as it is deep.
const MOST_DEPTH = 100;

/** Gives the values at a path or a label of one item. */
export type Item = (key: string) => unknown[];

async function readJsonItems(chunks: Chunks, field: string, onItem: (item: Item) => void): Promise<void> {
  const steps = stepsOf(field);
  // The parser knows no filters and no keys with dots, so it hands over whatever lies before the first of those.
  const end = [...steps, '='].findIndex((step) => /[=.]/.test(step));
  const isFilter = steps[end]?.includes('=') ?? false;
  const parser = new JSONParser({
    paths: [['$', ...steps.slice(0, end), ...(isFilter ? ['*'] : [])].join('.')],
    keepStack: false,
  });
  let [unread, depth] = [0, 0];
  parser.onToken = ({ token }) => {
    if (token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET) depth--;
    else if ((token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET) && ++depth > MOST_DEPTH)
      throw new CheckError(`sent JSON that is nested more than ${MOST_DEPTH} deep`);
  };
  parser.onValue = ({ value }) => {
    unread = 0;
    for (const item of valuesAt(isFilter ? [value] : value, steps, end))
      if (item !== undefined && item !== null) onItem((key) => valuesAt(item, stepsOf(key)));
  };
  parser.onError = (error) => {
    throw error instanceof CheckError ? error : new CheckError('sent an answer that is not JSON');
  };
  for await (const chunk of chunks) {
    parser.write(chunk);
    if ((unread += chunk.length) > MEBIBYTE) throw new CheckError(`sent more than 1 MiB with no item at ${field}`);
  }
  if (!parser.isEnded) throw new CheckError('sent an answer that is not JSON');
}

export async function readItems(chunks: Chunks, source: CopySource, onItem: (item: Item) => void): Promise<void> {
  if (source.field) return readJsonItems(chunks, source.field, onItem);
  await visitSeries(chunks, source, ({ labels }) => {
    onItem((key) => [labels.get(key)]);
  });
}
