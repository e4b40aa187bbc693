// Reads one metric from a page in the Prometheus text format. Other lines are passed over as bytes, and never decoded.
import type { Expectation, Fault } from '../check.js';
import { isWithin } from './field.js';
import { CheckError, type Chunks } from './request.js';

type Wanted = Pick<Expectation, 'metric' | 'labels'>;
type Series = { labels: Map<string, string>; value: string };

const NEWLINE = 0x0a;
const MOST_LINE_BYTES = 64 * 1024;
const LABEL = /[ \t]*([a-zA-Z_]\w*)[ \t]*=[ \t]*"((?:[^"\\]|\\.)*)"[ \t]*,?/y;

const BLANKS = [...Buffer.from(' \t')];

/** The whole lines that begin with the prefix, after any blanks, and without it. */
function* linesStartingWith(prefix: Buffer, bytes: Buffer): Generator<string> {
  for (let at, end = -1; (at = bytes.indexOf(prefix, end + 1)) >= 0 && (end = bytes.indexOf(NEWLINE, at)) >= 0;) {
    let before = at - 1;
    while (BLANKS.includes(bytes[before] ?? 0)) before--;
    if (before < 0 || bytes[before] === NEWLINE) yield bytes.toString('utf8', at + prefix.length, end);
  }
}

/** The page in pieces. A line that spans two chunks is a piece of its own. */
async function* piecesOf(chunks: Chunks): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const first = chunk.indexOf(NEWLINE);
    rest = Buffer.concat([rest, first < 0 ? chunk : chunk.subarray(0, first + 1)]);
    if (rest.length > MOST_LINE_BYTES) throw new CheckError('sent a line of more than 64 KiB');
    if (first < 0) continue;
    yield rest;
    yield chunk.subarray(first);
    rest = Buffer.from(chunk.subarray(chunk.lastIndexOf(NEWLINE) + 1));
  }
  yield Buffer.concat([rest, Buffer.of(NEWLINE)]);
}

/** Visits the series that match until `visit` gives a result. Keeping a chunk's worth would fill the old heap. */
export async function visitSeries<T>(chunks: Chunks, wanted: Wanted, visit: (series: Series) => T): Promise<T | void> {
  const [prefix, labels] = [Buffer.from(wanted.metric ?? ''), Object.entries(wanted.labels ?? {})];
  for await (const piece of piecesOf(chunks))
    for (const line of linesStartingWith(prefix, piece)) {
      const series = parseSeries(line);
      const result =
        series && labels.every(([key, value]) => (series.labels.get(key) ?? '') === value) && visit(series);
      if (result) return result;
    }
}

/** `rest` is a line after the metric's name. Gives nothing for a longer name. */
function parseSeries(rest: string): Series | undefined {
  if (/^[\w:]/.test(rest)) return undefined;
  const labels = new Map<string, string>();
  let text = rest.trim();
  if (text.startsWith('{')) {
    let end = (LABEL.lastIndex = 1);
    for (let match; (match = LABEL.exec(text)); end = LABEL.lastIndex) {
      const [, key = '', value = ''] = match;
      labels.set(
        key,
        value.includes('\\') ? value.replace(/\\(.)/g, (_, one: string) => (one === 'n' ? '\n' : one)) : value,
      );
    }
    text = text.slice(end).trim();
    if (!text.startsWith('}')) throw new CheckError('sent a series that cannot be read');
    text = text.slice(1).trim();
  }
  return { labels, value: text.split(/\s/, 1)[0] ?? '' };
}

export async function judgeMetric(chunks: Chunks, expect: Expectation): Promise<Fault | undefined> {
  let isFound = false;
  const fault = await visitSeries(chunks, expect, ({ value: text }): Fault | undefined => {
    const value = text === '' ? Number.NaN : Number(text.replace(/Inf$/, 'Infinity'));
    isFound = true;
    return isWithin(value, expect) ? undefined : { kind: 'value', value: `${value}` };
  });
  return fault ?? (isFound ? undefined : { kind: 'error', problem: noSeries(expect) });
}

export function noSeries({ metric, labels }: Wanted): string {
  return `has no series of ${metric}${labels ? ' with those labels' : ''}`;
}
