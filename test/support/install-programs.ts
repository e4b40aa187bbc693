import { toolchainFromEnvironment } from '../../src/cli/toolchain.js';
import { findPrograms } from '../../src/sandbox/programs.js';

// Once, before the test files start, so that a download counts against no test's time.
export async function setup() {
  await findPrograms(toolchainFromEnvironment());
}
