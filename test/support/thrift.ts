// Tests are short of CPU, and most of their processes live for seconds. Benchmarks run with none of this.
import { readFileSync } from 'node:fs';
import { inject } from 'vitest';
import { packagePath } from '../../src/runtime/package.js';

const isThrifty = inject('isThrifty');

/** Idle Go threads spin, and the data is thrown away. */
export const CONTROL_PLANE_ENVIRONMENT = isThrifty ? { GOMAXPROCS: '1', ETCD_UNSAFE_NO_FSYNC: 'true' } : {};

/** The optimizing compiler and a growing heap cost more than they save in so short a life. */
export const NODE_ARGS = isThrifty ? ['--max-opt=1', '--min-semi-space-size=16', '--single-threaded-gc'] : [];

const ENTRYPOINT = JSON.parse(/^ENTRYPOINT (.*)/m.exec(readFileSync(packagePath('Dockerfile'), 'utf8'))[1]);

/** A benchmark's replicas have the image's flags. */
export const REPLICA_ARGS = isThrifty ? NODE_ARGS : ENTRYPOINT.slice(1, -1);
