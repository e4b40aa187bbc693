// The drains that nodes bear witness to, for `status` and `explain`.
import { groupBy } from '../runtime/maps.js';
import { listSome, naturally, plural, printable } from '../runtime/text.js';
import type { Node } from '../topology/node.js';
import { claimOf, holdingsAmong } from './claim.js';
import { isMidDrain, isTouched, progressOf } from './progress.js';

const STATES = {
  waiting: 'not begun',
  cordoned: 'cordoned',
  touched: 'cordoned, with a command that has not succeeded',
  finished: 'finished',
};

export interface RunReport {
  state: 'running' | 'unfinished';
  holder?: string;
  renewedAt?: string;
  selector?: string;
  nodes: { name: string; state: keyof typeof STATES; isCordoned: boolean }[];
}

function stateOf(node: Node): keyof typeof STATES {
  if (progressOf(node)?.finished) return 'finished';
  return isTouched(node) ? 'touched' : isMidDrain(node) ? 'cordoned' : 'waiting';
}

/** Whether a run is alive is judged by its clock and ours, which is good enough to tell, but not to act on. */
export function runsAmong(all: Iterable<Node>, now: number): RunReport[] {
  const nodes = [...all].sort((left, right) => naturally(left.name, right.name));
  const report = (members: readonly Node[]): Pick<RunReport, 'nodes' | 'selector'> => ({
    selector: members.map((node) => progressOf(node)?.selector).find(Boolean),
    nodes: members
      .map((node) => ({ name: node.name, state: stateOf(node), isCordoned: node.isCordoned }))
      .sort((left, right) => naturally(left.name, right.name)),
  });
  const held = holdingsAmong(nodes).map(({ claim: { holder, renewedAt, leaseSeconds }, nodes: members }): RunReport => {
    const isLive = now - Date.parse(renewedAt) < leaseSeconds * 1000;
    return { state: isLive ? 'running' : 'unfinished', holder, renewedAt, ...report(members) };
  });
  const left = groupBy(
    nodes.filter((node) => progressOf(node) && !claimOf(node)),
    (node) => progressOf(node)?.selector,
  );
  return [...held, ...[...left.values()].map((members): RunReport => ({ state: 'unfinished', ...report(members) }))];
}

export function headlineOf({ state, holder, selector, nodes }: RunReport): string {
  const what = `A drain of ${selector ?? plural(nodes.length, 'node')}${holder ? ` by ${holder}` : ''}`;
  return printable(
    state === 'running'
      ? `${what} is under way.`
      : `${what} is unfinished. Run it again, or run: zonewarden drain abort`,
  );
}

export function describeRun(run: RunReport): string[] {
  const lines = Object.entries(STATES).flatMap(([state, words]) => {
    const names = run.nodes.filter((node) => node.state === state).map(({ name }) => name);
    return names.length > 0 ? `  ${words}: ${listSome(names, 20)}` : [];
  });
  return [headlineOf(run), ...lines];
}
