// Gathers the items of one sample into groups.
import { createHash } from 'node:crypto';
import { entryOf } from '../../runtime/maps.js';
import type { CopySource, MemberSet } from '../copies.js';
import { textOf } from './field.js';
import type { Item } from './items.js';
import { CheckError } from './request.js';

const MOST_GROUPS = 200_000;
const MOST_COPIES = 256;
const TOO_MANY_COPIES = `lists a group of more than ${MOST_COPIES} copies`;
const LONGEST_NAME = 100;
const MOST_SPELLINGS = 10_000;
const UNASSIGNED = '\0';

/** Null stands for a copy that is assigned to no member. */
function textsAt(item: Item, key: string): string[] {
  return item(key).map((value) => {
    const text = value === null ? '' : textOf(value);
    if (text === undefined) throw new CheckError(`lists an item with no value at ${key}`);
    return text;
  });
}

export class Groups {
  show = (text: string): string => text;
  hasItems = false;
  /** By the group's name: a character for each member, which is its place in `names`. */
  private readonly groups = new Map<string, string>();
  /** The same, for where the groups that are moving will be. */
  private readonly moves = new Map<string, [from: string, to: string][]>();
  private readonly names: string[];
  private readonly marks = new Map<string, string>();
  private readonly spellings = new Map<string, string[]>();

  /** `addresses` gives pods' names. */
  constructor(
    private readonly source: CopySource,
    pods: Iterable<string>,
    addresses: ReadonlyMap<string, string>,
    private readonly namespace: string,
  ) {
    this.names = ['', ...pods];
    for (const [place, name] of this.names.entries()) if (name) this.marks.set(name, String.fromCharCode(place));
    for (const [address, name] of addresses) {
      // The second is the first label of a pod's DNS name.
      for (const spelling of [address, address.replace(/[.:]/g, '-')])
        this.marks.set(spelling, this.marks.get(name) ?? '');
    }
  }

  add(item: Item, answering: string): void {
    const { groupBy = [], member, withAnsweringPod } = this.source;
    const parts = groupBy.map((key) => textsAt(item, key).join(','));
    const whole = (withAnsweringPod ? [answering, ...parts] : parts).join('/').toWellFormed();
    const name =
      whole.length > LONGEST_NAME ? whole.slice(0, 60) + createHash('sha1').update(whole).digest('hex') : whole;
    this.hasItems = true;
    if (withAnsweringPod || !member) this.join(name, this.marks.get(answering) ?? UNASSIGNED);
    for (const text of member ? textsAt(item, member) : []) {
      const [from = UNASSIGNED, ...others] = text ? this.podsIn(text) : [];
      const to = text.includes('->') ? others.pop() : undefined;
      for (const mark of [from, ...others]) this.join(name, mark);
      if (to && entryOf(this.moves, name, () => []).push([from, to]) > MOST_COPIES)
        throw new CheckError(TOO_MANY_COPIES);
    }
  }

  /** A primary that lists no replica is a group by itself. */
  addAlone(pods: readonly string[]): void {
    const listed = new Set([...this.groups.values()].join(''));
    for (const [pod, mark = ''] of pods.map((name) => [name, this.marks.get(name)] as const))
      if (!listed.has(mark)) this.groups.set(pod, mark);
  }

  /** Gives each group's set of members. Groups with the same members share one, and `isNew` is true for the first. */
  *sets(
    lostOf: (group: string, size: number) => number | undefined,
  ): Generator<{ set: MemberSet; isNew: boolean; isMove: boolean }> {
    const sets = new Map<string, MemberSet>();
    for (const [name, marks] of this.groups) {
      const lost = lostOf(name, marks.length);
      const moved = this.moves
        .get(name)
        ?.reduce((left, [from, to]) => (left.includes(to) ? left : left.replace(from, () => to)), marks);
      for (const each of moved ? [marks, moved] : [marks]) {
        const sorted = each.split('').sort().join('');
        const key = `${lost} ${sorted}`;
        const isNew = !sets.has(key);
        const set = entryOf(sets, key, () => {
          const members = sorted
            .replaceAll(UNASSIGNED, '')
            .split('')
            .map((mark) => this.names[mark.charCodeAt(0)] ?? '');
          return { members, unassigned: sorted.length - members.length, lost, example: name && this.show(name) };
        });
        yield { set, isNew, isMove: each !== marks };
      }
    }
  }

  private join(name: string, mark: string): void {
    const marks = this.groups.get(name) ?? '';
    // A name that is kept is copied, since a slice keeps the whole of its line in memory.
    if (mark === UNASSIGNED || !marks.includes(mark))
      this.groups.set(marks ? name : Buffer.from(name).toString(), marks + mark);
    if (this.groups.size > MOST_GROUPS)
      throw new CheckError(`lists more than ${MOST_GROUPS.toLocaleString('en')} groups`);
    if (marks.length >= MOST_COPIES) throw new CheckError(TOO_MANY_COPIES);
  }

  /** A member may come with a port, in a URL, in a list, or beside the one that it is moving to. */
  private podsIn(text: string): string[] {
    if (this.spellings.size > MOST_SPELLINGS) this.spellings.clear();
    return entryOf(this.spellings, text, () => {
      const hosts = text.split(/[\s,/@[\]]+/).map((word) => (this.marks.has(word) ? word : word.replace(/:\d+$/, '')));
      // Another namespace may have a pod of the same name.
      const ours = hosts.filter((host) => !/\.svc(\.|$)/.test(host) || host.includes(`.${this.namespace}.svc`));
      const marks = new Set(
        ours.flatMap((host) => this.marks.get(host) || this.marks.get(host.split('.')[0] ?? '') || []),
      );
      if (marks.size === 0) throw new CheckError(`lists ${this.show(text)}, which is no pod of this budget`);
      return [...marks];
    });
  }
}
