import { expect, test } from 'vitest';
import { Groups } from '../../../src/budget/checks/groups.js';

function membersOf(text: string) {
  const groups = new Groups({ member: 'host' }, ['db-0', 'db-1'], new Map([['10.0.0.7', 'db-1']]), 'shop');
  groups.add(() => [text], 'db-0');
  return [...groups.sets(() => undefined)].map(({ set }) => set.members.join());
}

test.each([
  ['db-1', ['db-1']],
  ['10.0.0.7:6379', ['db-1']],
  ['db-1.db:5432', ['db-1']],
  ['https://db-1.db.shop.svc.cluster.local:9200/', ['db-1']],
  ['10-0-0-7.shop.pod.cluster.local', ['db-1']],
  ['db-0,db-1', ['db-0,db-1']],
  ['db-0 -> 10.0.0.7', ['db-0', 'db-1']],
])('the member %s is %j', (text, sets) => {
  expect(membersOf(text)).toEqual(sets);
});

test.each(['db-2', 'db-1.db.staging.svc:5432', 'db-1.db.staging.svc.cluster.local'])(
  'the member %s is no pod of the budget',
  (text) => {
    expect(() => membersOf(text)).toThrow('no pod of this budget');
  },
);
