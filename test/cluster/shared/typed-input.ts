import { describe, expect, onTestFinished, test } from 'vitest';
import { pathOf, ZONE_BUDGETS, ZONE_POLICIES, ZONE_ROLLOUTS } from '../../../src/kube/resources.js';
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
      [{ schedule: '0 22-2 * * *' }, 'runs backwards'],
      [{ schedule: '0 2 * * FRI-SUN' }, 'runs backwards'],
      [{ duration: '6 hours' }, 'like 6h'],
    ])
      await expect(apply(window)).rejects.toThrow(cause);
    for (const schedule of ['@daily', '*/5 1-3,22 31 1,2 *', '0 3 31 4 MON-fri', '0 0 29 2 *', '0 9-17 * * 5-7'])
      await expect(apply({ schedule, timeZone: 'Europe/London' })).resolves.toBeDefined();
  });

  test('a label key that no pod or node has shows in a condition, whichever field names it', async () => {
    const ns = await cluster.namespace();
    await ns.statefulSet('kafka', 3, { spec: { updateStrategy: { type: 'OnDelete' } } });
    const wanted = { matchLabels: { shrad: 'a' } };
    const unwanted = { matchExpressions: [{ key: 'shrad', operator: 'NotIn', values: ['a'] }] };
    const own = { matchLabels: { 'kubernetes.io/metadata.name': ns.name } };
    const budget = { selector: { matchLabels: { app: 'kafka' } }, maxUnavailable: 1 };
    const cases = [
      [ZONE_BUDGETS, budget, ['topologyKey', 'zoneLabel', 'partitionKey'], ['selector']],
      [ZONE_ROLLOUTS, budget, ['topologyKey'], []],
      [ZONE_POLICIES, { namespaceSelector: own }, ['topologyKey'], ['namespaceSelector', 'podSelector']],
    ].flatMap(([resource, spec, keys, selectors]) =>
      [
        ...keys.map((field) => ({ [field]: 'shrad' })),
        ...selectors.flatMap((field) => [wanted, { ...spec[field], ...unwanted }].map((each) => ({ [field]: each }))),
      ].map((typo) => [resource, { ...(spec as object), ...typo }]),
    );
    const expectNamed = async ([resource, spec], index: number) => {
      const [namespace, name] = [resource === ZONE_POLICIES ? '' : ns.name, `typo-${index}`];
      const { apiVersion, kind } = resource;
      await ns.client.create(pathOf(resource, namespace), { apiVersion, kind, metadata: { name }, spec });
      const path = pathOf(resource, namespace, name);
      onTestFinished(() => ns.client.delete(path));
      const conditions = async () => JSON.stringify((await ns.client.get(path)).status?.conditions ?? []);
      await expect.poll(conditions, { message: `${kind} ${JSON.stringify(spec)}` }).toContain('shrad');
    };
    await Promise.all(cases.map(expectNamed));
  });
});
