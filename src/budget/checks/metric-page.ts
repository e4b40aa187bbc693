// Reads one metric from a page in the Prometheus text format. Other lines are passed over as bytes, and never decoded.
import type { Expectation, Fault } from '../check.js';
import { isWithin } from './field.js';
import { CheckError } from './request.js';

const NEWLINE = Buffer.from('\n');
const MOST_LINE_BYTES = 64 * 1024;
const LABEL = /[ \t]*([a-zA-Z_]\w*)[ \t]*=[ \t]*"((?:[^"\\]|\\.)*)"[ \t]*,?/y;

async function* linesStartingWith(prefix: string, chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  // From the last newline on, so that every line is found by the one before it.
  let rest = NEWLINE;
  const start = Buffer.from(`\n${prefix}`);
  function* wholeLines(bytes: Buffer, end: number): Generator<string> {
    for (let at = bytes.indexOf(start); at >= 0 && at < end; at = bytes.indexOf(start, at + 1)) {
      yield bytes.toString('utf8', at + start.length, bytes.indexOf(NEWLINE, at + 1));
    }
  }
  for await (const chunk of chunks) {
    const [first, last] = [chunk.indexOf(NEWLINE), chunk.lastIndexOf(NEWLINE)];
    rest = Buffer.concat([rest, first < 0 ? chunk : chunk.subarray(0, first + 1)]);
    if (rest.length > MOST_LINE_BYTES) throw new CheckError('sent a line of more than 64 KiB');
    if (first < 0) continue;
    yield* wholeLines(rest, 1);
    yield* wholeLines(chunk, last);
    rest = Buffer.from(chunk.subarray(last));
  }
  yield* wholeLines(Buffer.concat([rest, NEWLINE]), 1);
}

/** `rest` is a line after the metric's name. Gives nothing for a longer name. */
function parseSeries(rest: string): { labels: Map<string, string>; value: string } | undefined {
  if (/^[\w:]/.test(rest)) return undefined;
  const labels = new Map<string, string>();
  let text = rest.trim();
  if (text.startsWith('{')) {
    let end = (LABEL.lastIndex = 1);
    for (let match; (match = LABEL.exec(text)); end = LABEL.lastIndex) {
      labels.set(
        match[1] ?? '',
        (match[2] ?? '').replace(/\\(.)/g, (_, escaped: string) => (escaped === 'n' ? '\n' : escaped)),
      );
    }
    text = text.slice(end).trim();
    if (!text.startsWith('}')) throw new CheckError('sent a series that cannot be read');
    text = text.slice(1).trim();
  }
  return { labels, value: text.split(/\s/, 1)[0] ?? '' };
}

export async function judgeMetric(chunks: AsyncIterable<Buffer>, expect: Expectation): Promise<Fault | undefined> {
  const { metric = '', labels = {} } = expect;
  let isFound = false;
  for await (const line of linesStartingWith(metric, chunks)) {
    const series = parseSeries(line);
    if (!series || Object.entries(labels).some(([key, wanted]) => (series.labels.get(key) ?? '') !== wanted)) continue;
    const value = series.value === '' ? Number.NaN : Number(series.value.replace(/Inf$/, 'Infinity'));
    if (!isWithin(value, expect)) return { kind: 'value', value: `${value}` };
    isFound = true;
  }
  return isFound
    ? undefined
    : { kind: 'error', problem: `has no series of ${metric}${expect.labels ? ' with those labels' : ''}` };
}
