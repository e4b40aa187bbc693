import { once } from 'node:events';
import fs from 'node:fs';
import http2 from 'node:http2';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pino } from 'pino';
import protobuf from 'protobufjs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { EarlyRestarts } from '../../../src/agent/early-restarts.js';
import { ManualClock } from '../../support/clock.js';
import { nodePod, scratchFolder, UID } from './support/pods.js';

const ANNOTATIONS = { 'zonewarden.io/backoff-max-seconds': '2' };

/** A protobuf message, by field number. An array repeats its field. */
function encode(fields: object): Uint8Array {
  const writer = protobuf.Writer.create();
  for (const [field, values] of Object.entries(fields))
    for (const value of [values].flat()) {
      const tag = Number(field) << 3;
      if (typeof value === 'number') writer.uint32(tag).uint64(value);
      else writer.uint32(tag | 2).bytes(typeof value === 'string' ? Buffer.from(value) : encode(value));
    }
  return writer.finish();
}

/** A runtime with one pod, whose container `main` has exited twice with this code. Gives the records that it loses. */
async function serveRuntime(socket: string, source: string, exitCode: number): Promise<string[]> {
  const annotations = Object.entries({ ...ANNOTATIONS, 'kubernetes.io/config.source': source });
  const sandbox = { 1: 'box', 2: { 1: 'api-node0', 2: UID, 3: 'kube-system' } };
  const answers: Record<string, object> = {
    ListPodSandbox: { 1: { ...sandbox, 6: annotations.map(([key, value]) => ({ 1: key, 2: value })) } },
    ListContainers: { 1: [0, 1].map((run) => ({ 1: `run-${run}`, 2: 'box', 3: { 1: 'main', 2: run }, 6: 2 })) },
    ContainerStatus: { 1: { 7: exitCode } },
  };
  const removed: string[] = [];
  const server = http2.createServer((request, response) => {
    const method = request.url.split('/').at(-1) ?? '';
    void buffer(request).then((body) => {
      // The ID follows the frame's header, a tag and a length.
      if (method === 'RemoveContainer') removed.push(body.subarray(7).toString());
      return response.end(Buffer.concat([Buffer.alloc(5), encode(answers[method] ?? {})]));
    });
  });
  await once(server.listen(socket), 'listening');
  onTestFinished(() => void server.close());
  return removed;
}

/** A static pod has each of these specs in a manifest. One from the API has the first. */
async function isRestarted(source: string, exitCode: number, ...specs: object[]): Promise<boolean> {
  const [runtimeSocket, manifestsFolder] = [join(scratchFolder(), 'cri.sock'), scratchFolder()];
  const removed = await serveRuntime(runtimeSocket, source, exitCode);
  const pods = specs.map((spec) =>
    nodePod({ spec, metadata: { annotations: ANNOTATIONS }, status: { qosClass: 'BestEffort' } }),
  );
  fs.mkdirSync(join(manifestsFolder, 'a-folder'));
  fs.writeFileSync(join(manifestsFolder, 'notes'), '{[');
  if (source === 'file')
    for (const [index, { raw }] of pods.entries()) fs.writeFileSync(join(manifestsFolder, `${index}`), stringify(raw));
  const options = {
    clock: new ManualClock(),
    log: pino({ enabled: false }),
    manifestsFolder,
    podLogsFolder: scratchFolder(),
  };
  const restarts = new EarlyRestarts({ runtimeSocket, restartsPerMinute: 30, minDelayMs: 0 }, options);
  await restarts.pass(source === 'api' ? pods : []);
  return removed.length > 0;
}

const main = (restartPolicy?: string, operator?: string) => [
  {
    name: 'main',
    restartPolicy,
    restartPolicyRules: operator && [{ action: 'Restart', exitCodes: { operator, values: [42] } }],
  },
];
const other = [{ name: 'other' }];

// A second run proves nothing: a new sandbox, a new image or a sibling's RestartAllContainers starts any container.
describe.each(['file', 'api'])('a container that has run twice, in a pod from the source %s', (source) => {
  test.each([
    ['is restarted after a failure', {}, 1, true],
    ['is left after a clean exit', { restartPolicy: 'OnFailure' }, 0, false],
    ['is restarted under OnFailure', { restartPolicy: 'OnFailure' }, 1, true],
    ['is left under Never', { restartPolicy: 'Never' }, 1, false],
    ['is left under a Never of its own', { containers: main('Never') }, 1, false],
    ['is restarted under an Always of its own', { restartPolicy: 'Never', containers: main('Always') }, 1, true],
    ['is restarted on a code In its rule', { containers: main('Never', 'In') }, 42, true],
    ['is left on another code', { containers: main('Never', 'In') }, 1, false],
    ['is left on the code that NotIn names', { containers: main('Never', 'NotIn') }, 42, false],
    ['is restarted as an init container', { initContainers: main(), containers: other }, 1, true],
    ['is left as one under Never', { restartPolicy: 'Never', initContainers: main(), containers: other }, 1, false],
    ['is left as an ephemeral container', { ephemeralContainers: main(), containers: other }, 1, false],
  ])('%s', async (_name, spec, exitCode, expected) => {
    expect(await isRestarted(source, exitCode, spec)).toBe(expected);
  });
});

test('a static pod is left if its manifest has gone, or a second one would not restart it', async () => {
  expect(await isRestarted('file', 1)).toBe(false);
  expect(await isRestarted('file', 1, {}, { restartPolicy: 'Never' })).toBe(false);
});
