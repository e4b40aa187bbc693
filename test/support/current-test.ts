// Vitest's own `expect.poll` and `onTestFinished` lose track of the test when several run at once.
import { AsyncLocalStorage } from 'node:async_hooks';
import { aroundEach, expect, type TestContext } from 'vitest';

const current = new AsyncLocalStorage<TestContext>();

export function trackCurrentTest() {
  aroundEach((runTest, context) => current.run(context, runTest));
  expect.poll = (read, options) => current.getStore().expect.poll(read, options);
}

export function onTestFinished(cleanUp: () => unknown) {
  current.getStore().onTestFinished(cleanUp);
}
