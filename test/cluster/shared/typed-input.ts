import { describe, expect, test } from 'vitest';
import { ZONE_BUDGETS } from '../../../src/kube/resources.js';
import { cluster } from './cluster.js';

describe('typed input', () => {
  test('a window that means something else, or nothing, is refused when it is applied', async () => {
    const ns = await cluster.namespace();
    let count = 0;
    const apply = (window: object) =>
      ns.create(ZONE_BUDGETS, `b${count++}`, {
        spec: { selector: {}, maxUnavailable: 1, windows: [{ schedule: '0 2 * * *', duration: '1h', ...window }] },
      });
    for (const [window, cause] of [
      [{ timeZone: 'BST' }, 'IANA'],
      [{ schedule: '0 25 * * *' }, 'hour 0-23'],
      [{ schedule: '0 3 31 4,6,9,11 *' }, 'never comes'],
      [{ schedule: '0 0 30 Feb ?' }, 'never comes'],
      [{ duration: '6 hours' }, 'like 6h'],
    ])
      await expect(apply(window)).rejects.toThrow(cause);
    for (const schedule of ['@daily', '*/5 1-3,22 31 1,2 *', '0 3 31 4 MON-fri', '0 0 29 2 *'])
      await expect(apply({ schedule, timeZone: 'Europe/London' })).resolves.toBeDefined();
  });

  test('a partitionKey that no pod has shows in a condition', async () => {
    const ns = await cluster.namespace();
    await ns.statefulSet('kafka', 3);
    await ns.budget('kafka', { partitionKey: 'shrad' });
    expect(await ns.condition('NodesLabelled')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('shrad'),
    });
  });
});
