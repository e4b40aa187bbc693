import { expect, test } from 'vitest';
import { Focus } from '../../../src/autoscaler/focus.js';

// One step every 10 s. A small letter is a candidate and a capital a removal; after ! come the zones that are not whole.
// A budget refuses the pods of zone x.
// The focus lasts 60 s. A capital in the result is a focus that is closing.
test.each([
  ['the first candidate gets it, until its zone has recovered', 'a ab Ab b!a b .', 'aaaab-'],
  ['a zone that waited gets time to be tainted again', 'ab a . . b .', 'aabbb-'],
  ['but not for ever', 'ab a . . .', 'aabb-'],
  ['a removal goes ahead of a candidate, which comes next', 'a aB B!b !b a', 'abbba'],
  ['a mere candidate loses it after its time, and does not take it again', 'a a a a a a a a', 'aaaaaa--'],
  ['a zone with endless removals must close for another', 'A Ab A A A A A A .', 'aaaaaaAAb'],
  ['a removal that is refused for good gives way after its time', 'X Xb X X X X X X b', 'xxxxxxbbb'],
])('%s', (_name, steps, expected) => {
  const focus = new Focus();
  const turns = steps.split(' ').map((step, index) => {
    const [taints, lost = ''] = step.replace('.', '').split('!');
    const intents = taints.split('').map((mark) => {
      const zone = mark.toLowerCase();
      return {
        node: zone,
        zone,
        isRemoval: mark !== zone,
        isBlocked: zone === 'x',
        isHinted: Boolean(focus.current) && focus.current.zone !== zone,
      };
    });
    focus.advance(intents, new Set(lost), index * 10_000, 60_000);
    return (focus.current?.isClosing ? focus.current.zone.toUpperCase() : focus.current?.zone) ?? '-';
  });
  expect(turns.join('')).toBe(expected);
});

test('a new leader gives it to the zone that has no hints, and never to one that a budget would refuse', () => {
  const intent = (zone: string, more: object) => ({
    node: zone,
    zone,
    isRemoval: false,
    isBlocked: false,
    isHinted: false,
    ...more,
  });
  const focus = new Focus();
  focus.advance(
    [intent('a', { isBlocked: true }), intent('b', { isHinted: true }), intent('c', {})],
    new Set(),
    0,
    60_000,
  );
  expect(focus.current.zone).toBe('c');
});
