import { ownerRef } from './objects.js';
import type { Scene } from './scene.js';

const ZONES = ['a', 'b', 'c'];

interface Member {
  name: string;
  set: string;
  /** None while it waits for a node. */
  zone?: string;
  /** The zone of the pod that it replaces, until it is Ready. */
  owes?: string;
}

/** Plays a Deployment's controllers, with `maxSurge: 0`, and knows which zones are really short. */
export class Outage {
  readonly log: string[] = [];
  readonly left = new Set<string>();
  private members: Member[] = [0, 1, 2, 3, 4, 5].map((n) => ({ name: `app-${n}`, set: 'old', zone: ZONES[n % 3] }));
  private born = 0;

  constructor(
    private readonly scene: Scene,
    private readonly random: (bound: number) => number,
  ) {}

  step() {
    this[this.pick(['lose', 'lose', 'shrink', 'shrink', 'roll', 'start'])]();
  }

  lose() {
    const member = this.pick(this.members.filter(({ zone }) => zone));
    if (member) this.create(member.set, this.delete('lose', member));
  }

  shrink() {
    if (this.members.length > 3) this.delete('shrink', this.surplusOf(this.members));
    this.publish();
  }

  roll() {
    const member = this.surplusOf(this.members.filter(({ set }) => set === 'old'));
    if (member) this.create('new', this.delete('roll', member));
  }

  start() {
    const member = this.pick(this.waiting());
    if (!member) return;
    member.zone = this.pick(ZONES);
    this.log.push(`start ${member.name}@${member.zone}`);
    // Where it could replace either pod, it replaces that of the zone that it is in.
    const other = this.waiting().find(({ owes }) => owes === member.zone);
    if (other) other.owes = member.owes;
    this.scene.change(member.name, { node: member.zone }).ready(member.name);
  }

  waiting() {
    return this.members.filter(({ zone }) => !zone);
  }

  /** The zones that have fewer pods than at first, and are owed one. */
  short() {
    const isOwed = (zone: string) => this.waiting().some(({ owes }) => owes === zone);
    return ZONES.filter((zone) => isOwed(zone) && this.members.filter((each) => each.zone === zone).length < 2);
  }

  private surplusOf(members: Member[]) {
    return this.pick(members.filter(({ zone }) => !zone)) ?? this.pick(members);
  }

  private delete(why: string, member: Member) {
    this.log.push(`${why} ${member.name}@${member.zone ?? '-'}`);
    this.members = this.members.filter((each) => each !== member);
    this.scene.remove(member.name);
    if (member.zone) this.left.add(member.zone);
    return member.zone ?? member.owes;
  }

  private create(set: string, owes: string | undefined) {
    const name = `next-${this.born++}`;
    this.members.push({ name, set, owes });
    this.publish();
    this.scene.start(name, undefined, { owner: ownerRef('ReplicaSet', set) });
  }

  private publish() {
    const sizeOf = (name: string) => this.members.filter(({ set }) => set === name).length;
    this.scene.resize(this.members.length).replicaSet('old', sizeOf('old'));
    if (this.log.some((line) => line.startsWith('roll'))) this.scene.replicaSet('new', sizeOf('new'));
  }

  private pick<T>(items: T[]) {
    return items[this.random(items.length || 1)];
  }
}
