import type { Screen } from '../runtime/screen.js';
import type { Witness } from './witness.js';

/** One line a zone, one mark a pod. */
export function drawZones(witness: Witness, screen: Screen): string[] {
  const down = witness.zonesDown();
  return [...witness.sizes.keys()].sort().map((zone) => {
    const size = witness.sizes.get(zone) ?? 0;
    const pods = witness.podsIn(zone);
    const count = (state: string): number => pods.filter((pod) => pod.state === state).length;
    const [up, changing] = [count('up'), count('starting') + count('stopping')];
    const summary = `${up}/${size} Ready${down.includes(zone) ? ', disrupted' : ''}`;
    if (!screen.isLive) return `${zone}: ${summary}`;
    const gone = Math.max(0, size - up - changing);
    const marks =
      screen.paint('green', '● '.repeat(up)) + screen.paint('yellow', '◐ '.repeat(changing)) + '· '.repeat(gone);
    return `  ${zone}  ${marks} ${summary}`;
  });
}
