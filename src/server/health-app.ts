import express, { type Express } from 'express';
import { Registry } from 'prom-client';

/** `obstacles` gives the reasons for not being ready, if any. `notes` are faults that do not keep it from serving. */
export function healthApp(obstacles: () => string[], notes: () => string[], registries: () => Registry[]): Express {
  const app = express().disable('x-powered-by').disable('etag');
  app.get('/healthz', (_request, response) => {
    response.type('text').send('ok\n');
  });
  app.get('/readyz', (_request, response) => {
    const reasons = obstacles();
    response.status(reasons.length > 0 ? 503 : 200);
    response.type('text').send([reasons.join('\n') || 'ok', ...notes(), ''].join('\n'));
  });
  app.get('/metrics', async (_request, response) => {
    const merged = Registry.merge(registries());
    response.type(merged.contentType).send(await merged.metrics());
  });
  return app;
}
