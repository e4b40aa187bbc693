import { createServer } from 'node:http';
import type { Logger } from 'pino';
import { messageOf } from '../runtime/errors.js';
import { Metrics } from '../runtime/metrics.js';
import type { CheckpointController } from './controller.js';

export function agentRegistry(controller: () => CheckpointController | undefined): Metrics {
  const registry = new Metrics();
  const gauge = (key: 'saved' | 'active' | 'unprotected', name: string, help: string): void =>
    registry.gauge(name, help, [], () => {
      const counts = controller()?.counts();
      return counts ? [[{}, counts[key]]] : [];
    });
  gauge('saved', 'zonewarden_checkpoints', 'Sound checkpoints on this node.');
  gauge('active', 'zonewarden_checkpoint_active_copies', 'Static copies that stand in for their pods.');
  gauge('unprotected', 'zonewarden_checkpoint_unprotected_pods', 'Marked pods on this node that have no checkpoint.');
  return registry;
}

/** A port that is taken must not keep the agent from its work. */
export function serveMetrics(address: { port: number; host?: string }, registry: Metrics, log: Logger): void {
  createServer((_request, response) => {
    void registry.metrics().then((page) => response.setHeader('content-type', registry.contentType).end(page));
  })
    .on('error', (error) => log.warn({ error: messageOf(error) }, 'cannot serve metrics'))
    .listen(address);
}
