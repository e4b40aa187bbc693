import { createServer } from 'node:http';
import type { Logger } from 'pino';
import { Registry } from 'prom-client';
import { messageOf } from '../runtime/errors.js';
import { sampledGauge } from '../runtime/gauges.js';
import type { CheckpointController } from './controller.js';

const GAUGES = {
  saved: ['zonewarden_checkpoints', 'Sound checkpoints on this node.'],
  active: ['zonewarden_checkpoint_active_copies', 'Static copies that stand in for their pods.'],
  unprotected: ['zonewarden_checkpoint_unprotected_pods', 'Marked pods on this node that have no checkpoint.'],
} as const;

export function agentRegistry(controller: () => CheckpointController | undefined): Registry {
  const registry = new Registry();
  for (const key of ['saved', 'active', 'unprotected'] as const) {
    const [name, help] = GAUGES[key];
    sampledGauge(registry, { name, help }, () => {
      const counts = controller()?.counts();
      return counts ? [[{}, counts[key]]] : [];
    });
  }
  return registry;
}

/** A port that is taken must not keep the agent from its work. */
export function serveMetrics(
  port: number,
  host: string | undefined,
  controller: () => CheckpointController | undefined,
  log: Logger,
): void {
  const registry = agentRegistry(controller);
  createServer((_request, response) => {
    void registry.metrics().then((page) => response.setHeader('content-type', registry.contentType).end(page));
  })
    .on('error', (error) => log.warn({ error: messageOf(error) }, 'cannot serve metrics'))
    .listen(port, host);
}
