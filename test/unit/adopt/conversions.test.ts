import { expect, test } from 'vitest';
import { FOREIGN_KINDS } from '../../../src/adopt/foreign.js';

const [AWS, GRAFANA] = FOREIGN_KINDS;

test.each([
  [AWS, { maxUnavailable: '10%' }, [12], { maxUnavailable: 2 }],
  [AWS, { maxUnavailable: '50%' }, [3, 3, 3], { maxUnavailable: 5 }],
  [AWS, { maxUnavailable: 2, dryRun: true }, [9], { maxUnavailable: 2, enforcement: 'Warn' }],
  [AWS, {}, [9], undefined],
  [GRAFANA, { maxUnavailablePercentage: 50 }, [5, 5, 5], { maxUnavailable: 2 }],
  [GRAFANA, { maxUnavailablePercentage: 50 }, [8, 4, 8], { maxUnavailable: 2 }],
  [GRAFANA, { maxUnavailablePercentage: 10 }, [5, 5, 5], { maxUnavailable: 1 }],
  [GRAFANA, { maxUnavailable: 0 }, [5], { maxUnavailable: 0 }],
  [GRAFANA, { crossZoneEvictionDelay: '1m30s' }, [5], { maxUnavailable: 1, settleSeconds: 90 }],
  [
    GRAFANA,
    { podNamePartitionRegex: '[a-z\\-]+-zone-[a-z]-([0-9]+)' },
    [5],
    { maxUnavailable: 1, partitionKey: 'apps.kubernetes.io/pod-index' },
  ],
  [GRAFANA, { podNamePartitionRegex: 'ingester-([a-z]+)-[0-9]+' }, [5], undefined],
])('conversion %#', (kind, theirs, sizes, ours) => {
  expect(kind.convert(theirs, sizes).spec).toEqual(ours);
});
