import { expect, test } from 'vitest';
import { judgeLease } from '../../../src/inspect/liveness.js';

test.each([
  [3, 'leader', 'running'],
  [3, undefined, 'running'],
  [10, 'leader', 'unknown'],
  [10, undefined, 'notRunning'],
  [21, 'leader', 'notRunning'],
])(
  "a Lease written %i s ago and held by %s means %s, whatever the holder's clock says",
  (seconds, holderIdentity, state) => {
    const metadata = { managedFields: [{ time: '1970-01-01T00:00:00Z' }, { time: '1970-01-01T00:01:00Z' }] };
    const spec = { holderIdentity, renewTime: '2099-01-01T00:00:00Z' };
    expect(judgeLease({ metadata, spec }, (60 + seconds) * 1000).state).toBe(state);
  },
);
