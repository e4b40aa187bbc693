import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

// The longest files start first, so that no worker is left alone with one at the end.
const LONGEST = /\/(drains|applications|budgets|policies-and-hints|rule-and-rollouts|copies-and-ledger|soak|demo)\./;

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => (moduleId.includes('/test/unit/') ? 2 : Number(!LONGEST.test(moduleId)));
    return (await super.sort(files)).sort((one, other) => rank(one) - rank(other));
  }
}

export default defineConfig({
  test: {
    // Cluster tests mostly wait, so even two cores carry three files at once.
    maxWorkers: 3,
    sequence: { sequencer: LongestFirst },
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 300_000, isolate: false } },
      {
        test: {
          name: 'cluster',
          include: ['test/cluster/**/*.test.ts'],
          provide: { isThrifty: true },
          setupFiles: 'test/support/setup.ts',
          // Loading the libraries again costs each file seconds.
          isolate: false,
          globalSetup: 'test/support/install-programs.ts',
          testTimeout: 180_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 60_000, interval: 100 } },
        },
      },
      {
        test: {
          name: 'bench',
          include: ['test/bench/**/*.bench.ts'],
          globalSetup: 'test/support/install-programs.ts',
          fileParallelism: false,
          testTimeout: 3_600_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 180_000, interval: 100 } },
        },
      },
      {
        test: {
          name: 'node',
          include: ['test/node/**/*.test.ts'],
          globalSetup: 'test/node/support/build-images.ts',
          fileParallelism: false,
          testTimeout: 600_000,
          hookTimeout: 420_000,
          expect: { poll: { timeout: 120_000, interval: 250 } },
        },
      },
    ],
  },
});
