import { describe } from 'vitest';
import { useCluster, type Cluster } from '../../support/cluster.js';

/** That of the test file which is running. */
export let cluster: Cluster;

/** Runs these suites of this folder in turn, on one control plane. Each meets what the earlier ones have left. */
export function shareCluster(options: object, suites: string[]) {
  cluster = useCluster(options);
  for (const suite of suites) describe(`${suite}`, () => import(/* @vite-ignore */ `./${suite}.ts`));
}
