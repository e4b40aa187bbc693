import { isAlias, isCollection, isNode, isPair, type Node } from 'yaml';

const MOST_ALIASES = 1000;
const MOST_ALIASED_VALUES = 100_000;
const MOST_DEPTH = 100;

export const TOO_DEEP = `it is nested over the limit of ${MOST_DEPTH} levels`;

/** Measures a document without expanding it, and calls `refuse` at the node that goes past a limit. */
export function checkLimits(root: unknown, refuse: (node: Node, message: string) => never): void {
  /** Undefined while the anchor's own value is being measured. */
  const anchors = new Map<string, { size?: number }>();
  let aliases = 0;
  let aliasedValues = 0;

  const sizeOf = (node: unknown, depth: number): number => {
    if (isPair(node)) return sizeOf(node.key, depth) + sizeOf(node.value, depth);
    if (!isNode(node)) return 0;
    if (depth > MOST_DEPTH) refuse(node, TOO_DEEP);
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
    return (anchor.size = items.reduce<number>((sum, item) => sum + sizeOf(item, depth + 1), 1));
  };
  sizeOf(root, 0);
}
