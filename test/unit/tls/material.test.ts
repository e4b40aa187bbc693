import { expect, test } from 'vitest';
import { flawOf, renewed } from '../../../src/tls/material.js';

const DAY = 86_400;
const LIFETIMES = { caSeconds: 900 * DAY, servingSeconds: 90 * DAY };
const day = (number: number) => new Date(Date.UTC(2030, 0, 1 + number));
const first = await renewed(undefined, ['one.example'], LIFETIMES, day(0));
const stranger = await renewed(undefined, ['one.example'], LIFETIMES, day(0));

test.each([
  ['fresh material', first, 59, []],
  ['a certificate with under a third of its life left', first, 61, ['tls.crt', 'tls.key']],
  ['a CA with under a third of its life left', first, 601, ['ca.crt', 'ca.key', 'tls.crt', 'tls.key']],
  ["another certificate's key", { ...first, 'tls.key': stranger['tls.key'] }, 1, ['tls.crt', 'tls.key']],
  [
    "another CA's certificate",
    { ...stranger, 'ca.crt': first['ca.crt'], 'ca.key': first['ca.key'] },
    1,
    ['tls.crt', 'tls.key'],
  ],
  ['a missing CA key', { ...first, 'ca.key': '' }, 1, ['ca.crt', 'ca.key', 'tls.crt', 'tls.key']],
])('with %s, only what must be is replaced', async (_what, stored, age, replaced) => {
  const result = (await renewed(stored, ['one.example'], LIFETIMES, day(age))) ?? stored;
  expect(
    Object.keys(result)
      .filter((key) => result[key] !== stored[key])
      .sort(),
  ).toEqual(replaced);
  expect(flawOf(result, 'one.example', day(age))).toBeUndefined();
});

test("replicas with different hosts do not take away each other's", async () => {
  const hosts = ['one.example', '127.0.0.1', '::1'];
  let material = first;
  for (const host of hosts) material = (await renewed(material, [host], LIFETIMES, day(1))) ?? material;
  for (const host of hosts) expect(await renewed(material, [host], LIFETIMES, day(1))).toBeUndefined();
});

test.each([
  [first, 'two.example', 1, 'not valid for two.example'],
  [first, 'one.example', 91, 'expired'],
  [{ ...first, 'ca.crt': stranger['ca.crt'] }, 'one.example', 1, 'ca.crt does not hold the authority'],
  [{ ...first, 'tls.crt': 'junk' }, 'one.example', 1, 'not a certificate and its key'],
])('unusable material is named for its flaw (%#)', (material, host, age, flaw) => {
  expect(flawOf(material, host, day(age))).toContain(flaw);
});
