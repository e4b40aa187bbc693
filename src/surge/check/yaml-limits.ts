import { isAlias, isCollection, isNode, isPair, Lexer, Parser, type CST, type LineCounter, type Node } from 'yaml';

const MOST_ALIASES = 1000;
const MOST_ALIASED_VALUES = 100_000;
const MOST_DEPTH = 100;
// A document's tokens are all in memory at once. This is about what 16 MiB of ordinary manifests has.
const MOST_TOKENS = 4_000_000;

/** Parses the text, and calls `refuse` as soon as a document is too deep or too long. */
export function* boundedParse(
  text: string,
  lines: LineCounter,
  refuse: (offset: number, message: string) => never,
  mostTokens = MOST_TOKENS,
): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let tokens = 0;
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    tokens = parser.stack.length === 0 || lexeme === '---' ? 0 : tokens + 1;
    // The stack also holds the document and the value being read.
    if (parser.stack.length > MOST_DEPTH + 2)
      refuse(parser.offset, `it is nested over the limit of ${MOST_DEPTH} levels`);
    if (tokens > mostTokens) refuse(parser.offset, `the document is over the limit of ${mostTokens} tokens`);
  }
  yield* parser.end();
}

/** Measures a document's aliases without expanding them, and calls `refuse` at the node that goes past a limit. */
export function checkAliases(root: unknown, refuse: (node: Node, message: string) => never): void {
  /** Undefined while the anchor's own value is being measured. */
  const anchors = new Map<string, { size?: number }>();
  let aliases = 0;
  let aliasedValues = 0;

  const sizeOf = (node: unknown): number => {
    if (isPair(node)) return sizeOf(node.key) + sizeOf(node.value);
    if (!isNode(node)) return 0;
    if (isAlias(node)) {
      const anchor = anchors.get(node.source) ?? refuse(node, `the alias *${node.source} has no anchor before it`);
      const size = anchor.size ?? refuse(node, `the alias *${node.source} is inside its own anchor`);
      aliasedValues += size;
      if (++aliases > MOST_ALIASES) refuse(node, `the document is over the limit of ${MOST_ALIASES} aliases`);
      if (aliasedValues > MOST_ALIASED_VALUES) {
        refuse(node, `its aliases expand past the limit of ${MOST_ALIASED_VALUES} values`);
      }
      return size;
    }
    const anchor: { size?: number } = {};
    if (node.anchor) anchors.set(node.anchor, anchor);
    const items: unknown[] = isCollection(node) ? node.items : [];
    return (anchor.size = items.reduce<number>((sum, item) => sum + sizeOf(item), 1));
  };
  sizeOf(root);
}
