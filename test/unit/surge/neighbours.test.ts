import { expect, test } from 'vitest';
import { Neighbours } from '../../../src/surge/neighbours.js';
import { hostPortsOf } from '../../../src/surge/ports.js';
import { Topology } from '../../../src/topology/topology.js';
import { neighbour, port } from '../../support/surge.js';

test('the holders of a port follow updates, replacements and deletions', () => {
  const topology = new Topology();
  const neighbours = new Neighbours(topology);
  const holders = () => [...neighbours.holding(hostPortsOf(port()))].map(({ uid }) => uid).sort();
  const pod = (node: string, uid: string, phase = 'Running') =>
    topology.trimPod({ ...neighbour(node, port(), { uid }), status: { phase } });

  topology.pods.put(pod('a1', '1'));
  topology.pods.put(pod('a1', '1'));
  expect(holders()).toEqual(['1']);
  // A new list trims every pod before it removes the old ones.
  const listed = [pod('a1', '2'), pod('b1', '3')];
  for (const each of listed) topology.pods.put(each);
  expect(holders()).toEqual(['2', '3']);
  topology.pods.put(pod('a1', '2', 'Succeeded'));
  expect(holders()).toEqual(['3']);
  topology.pods.remove(listed[1]);
  expect(holders()).toEqual([]);
});
