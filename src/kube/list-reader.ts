const [QUOTE, BACKSLASH, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from('"\\{}[]');
// The list itself is at depth 1 and its array at depth 2.
const ARRAY_DEPTH = 2;

/**
 * Reads a Kubernetes list as it arrives, and parses each item by itself. Parsing a page whole would hold up every
 * answer meanwhile, and its megabytes would outlive the young heap and swell the process.
 */
export class ListReader<Item> {
  private depth = 0;
  private isInString = false;
  private isEscaped = false;
  private isInArray = false;
  /** The part of the current item that came in earlier chunks. */
  private item: Buffer[] = [];
  /** Everything outside the array. */
  private readonly rest: Buffer[] = [];

  constructor(private readonly onItem: (item: Item) => void) {}

  push(chunk: Buffer): void {
    let { depth, isInString } = this;
    let from = 0;
    let index = this.isEscaped ? 1 : 0;
    for (; index < chunk.length; index++) {
      const byte = chunk[index];
      if (isInString) {
        if (byte === QUOTE) isInString = false;
        else if (byte === BACKSLASH) index++;
      } else if (byte === QUOTE) isInString = true;
      else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        if (++depth === ARRAY_DEPTH && byte === OPEN_BRACKET) this.enterArray(chunk.subarray(from, index + 1));
        else if (depth === ARRAY_DEPTH + 1 && this.isInArray) from = index;
      } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
        if (--depth > ARRAY_DEPTH || !this.isInArray) continue;
        if (depth === ARRAY_DEPTH) this.endItem(chunk.subarray(from, index + 1));
        else [this.isInArray, from] = [false, index];
      }
    }
    if (!this.isInArray) this.rest.push(chunk.subarray(from));
    else if (depth > ARRAY_DEPTH) this.item.push(chunk.subarray(from));
    Object.assign(this, { depth, isInString, isEscaped: index > chunk.length });
  }

  /** The list without its items. Throws if it was cut short. */
  end(): unknown {
    return JSON.parse(Buffer.concat(this.rest).toString());
  }

  private enterArray(before: Buffer): void {
    this.rest.push(before);
    this.isInArray = true;
  }

  private endItem(last: Buffer): void {
    const bytes = this.item.length > 0 ? Buffer.concat([...this.item, last]) : last;
    this.item = [];
    this.onItem(JSON.parse(bytes.toString()) as Item);
  }
}
