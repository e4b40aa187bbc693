import type { EventType, State } from 'js-yaml';
import type { FieldPath } from '../ports.js';

const MOST_ALIASES = 1000;
const MOST_ALIASED_VALUES = 100_000;
const MOST_DEPTH = 100;

interface Node {
  value: unknown;
  /** From 0. */
  line: number;
  /** With aliases expanded. */
  size: number;
  /** A mapping's keys and values alternate. An alias has none. */
  children: Node[];
}

/** Follows the parser, to learn each field's line and to refuse a document that is too deep or expands too far. */
export class Outline {
  private readonly stack: Node[][] = [[]];
  private openedOn = 0;
  private readonly sizes = new WeakMap<object, number>();
  private aliases = 0;
  private aliasedValues = 0;

  constructor(private readonly refuse: (line: number, message: string) => never) {}

  readonly listener = (event: EventType, { result, kind, line }: State): void => {
    if (event === 'open') {
      this.openedOn = line;
      // The parser opens some values twice, and the stack also holds the document.
      if (this.stack.push([]) > MOST_DEPTH + 3)
        this.refuse(line, `it is nested over the limit of ${MOST_DEPTH} levels`);
      return;
    }
    const value: unknown = result;
    const children = this.stack.pop() ?? [];
    const [first] = children;
    if (first && children.length === 1 && first.value === value) return void this.stack.at(-1)?.push(first);
    const isAlias = !kind && value !== null && !first;
    const size = isAlias ? this.expand(value, this.openedOn) : children.reduce((sum, child) => sum + child.size, 1);
    if (typeof value === 'object' && value) this.sizes.set(value, size);
    this.stack
      .at(-1)
      ?.push({ value, line: first?.line ?? (value === null || isAlias ? this.openedOn : line), size, children });
  };

  /** Where a field of the document is written, or else the nearest one around it. */
  lineOf(document: number, field: FieldPath): number {
    let node = this.stack[0]?.[document];
    let line = node?.line ?? 0;
    for (const key of field) {
      const children = node?.children ?? [];
      const isList = Array.isArray(node?.value);
      const index = isList ? Number(key) : children.findLastIndex(({ value }, at) => at % 2 === 0 && value === key);
      const marker = children[index];
      if (!marker) break;
      line = marker.line;
      node = isList ? marker : children[index + 1];
    }
    return line;
  }

  private expand(value: unknown, line: number): number {
    const size =
      typeof value === 'object' && value
        ? (this.sizes.get(value) ?? this.refuse(line, 'an alias is inside its own anchor'))
        : 1;
    if (++this.aliases > MOST_ALIASES) this.refuse(line, `the document is over the limit of ${MOST_ALIASES} aliases`);
    if ((this.aliasedValues += size) > MOST_ALIASED_VALUES)
      this.refuse(line, `its aliases expand past the limit of ${MOST_ALIASED_VALUES} values`);
    return size;
  }
}
