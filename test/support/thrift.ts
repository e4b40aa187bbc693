// Tests are short of CPU, and most of their processes live for seconds. Benchmarks run with none of this.
import { inject } from 'vitest';

const isThrifty = inject('isThrifty');

/** Idle Go threads spin, and the data is thrown away. */
export const CONTROL_PLANE_ENVIRONMENT = isThrifty ? { GOMAXPROCS: '1', ETCD_UNSAFE_NO_FSYNC: 'true' } : {};

/** The optimizing compiler and a growing heap cost more than they save in so short a life. */
export const NODE_ARGS = isThrifty ? ['--max-opt=1', '--min-semi-space-size=16', '--single-threaded-gc'] : [];
