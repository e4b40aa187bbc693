// The four calls of the CRI that early restarts need, with the fields that they read.
import { once } from 'node:events';
import http2 from 'node:http2';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import protobuf from 'protobufjs';

const { root } = protobuf.parse(`syntax = "proto3";
  message Request { string id = 1; }
  message Sandbox {
    message Metadata { string name = 1; string uid = 2; string namespace = 3; }
    string id = 1; Metadata metadata = 2; int32 state = 3; map<string, string> annotations = 6;
  }
  message Container {
    message Metadata { string name = 1; uint32 attempt = 2; }
    string id = 1; string sandbox = 2; Metadata metadata = 3; int32 state = 6;
  }
  message Status { int64 startedAt = 5; int64 finishedAt = 6; int32 exitCode = 7; }
  message ListPodSandbox { repeated Sandbox items = 1; }
  message ListContainers { repeated Container items = 1; }
  message ContainerStatus { Status status = 1; }
  message RemoveContainer {}`);

export const SANDBOX_READY = 0;
export const CONTAINER_EXITED = 2;
const TIMEOUT_MS = 5000;
const FRAME_BYTES = 5;

export interface Sandbox {
  id: string;
  metadata: { name: string; uid: string; namespace: string };
  state: number;
  annotations: Record<string, string>;
}

export interface RuntimeContainer {
  id: string;
  sandbox: string;
  metadata: { name: string; attempt: number };
  state: number;
}

interface Answers {
  ListPodSandbox: { items: Sandbox[] };
  ListContainers: { items: RuntimeContainer[] };
  /** In nanoseconds. */
  ContainerStatus: { status: { startedAt: number; finishedAt: number; exitCode: number } };
  RemoveContainer: object;
}

export async function callRuntime<M extends keyof Answers>(
  socket: string,
  method: M,
  id?: string,
): Promise<Answers[M]> {
  const session = http2
    .connect('http://localhost', { createConnection: () => connect(socket) })
    .on('error', () => undefined);
  try {
    const message = root.lookupType('Request').encode({ id }).finish();
    const frame = Buffer.concat([Buffer.alloc(FRAME_BYTES), message]);
    frame.writeUInt32BE(message.length, 1);
    const headers = {
      ':method': 'POST',
      ':path': `/runtime.v1.RuntimeService/${method}`,
      'content-type': 'application/grpc',
      te: 'trailers',
    };
    const request = session.request(headers, { signal: AbortSignal.timeout(TIMEOUT_MS) }).end(frame);
    const [[answer], body] = await Promise.all([
      once(request, 'response') as Promise<http2.IncomingHttpHeaders[]>,
      buffer(request),
    ]);
    if (body.length < FRAME_BYTES)
      throw new Error(`the container runtime refused ${method}: ${String(answer?.['grpc-message'])}`);
    const type = root.lookupType(method);
    return type.toObject(type.decode(body.subarray(FRAME_BYTES)), { longs: Number, defaults: true }) as Answers[M];
  } finally {
    session.destroy();
  }
}
