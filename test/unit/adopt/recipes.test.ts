import { expect, test } from 'vitest';
import { fitOf } from '../../../src/adopt/recipes.js';

const named = (name: string) => ({ 'app.kubernetes.io/name': name });
const port = (containerPort: number, name?: string) => ({ ports: [{ containerPort, name }] });
const STRIMZI = { 'strimzi.io/cluster': 'x', 'strimzi.io/name': 'x-kafka' };
const TLS_PROBE = { startupProbe: { httpGet: { port: 8222, scheme: 'HTTPS' } } };

test.each([
  [named('nats'), port(8222, 'monitor'), 'NATS', { port: 'monitor' }],
  [named('nats'), { ...port(8222, 'monitor'), ...TLS_PROBE }, 'NATS', { port: 'monitor', scheme: 'HTTPS' }],
  [named('nats'), port(4222), 'NATS', undefined],
  [{}, { image: 'registry.example.com:5000/mirror/nats:2.10@sha256:0f', ...port(8222) }, 'NATS', { port: 8222 }],
  [{}, { image: 'example.com/nats-box:1' }, undefined, undefined],
  [STRIMZI, port(9404), 'Strimzi', { port: 9404 }],
  [STRIMZI, port(9092), 'Strimzi', undefined],
  [{ ...STRIMZI, 'strimzi.io/name': 'x-kafka-exporter' }, port(9404), undefined, undefined],
  [named('opensearch'), port(9200), 'OpenSearch and Elasticsearch', { port: 9200 }],
  [
    named('opensearch'),
    { ...port(9200), env: [{ name: 'OPENSEARCH_INITIAL_ADMIN_PASSWORD' }] },
    'OpenSearch and Elasticsearch',
    undefined,
  ],
  [
    { 'elasticsearch.k8s.elastic.co/cluster-name': 'x' },
    { image: 'elasticsearch', ...port(9200) },
    'Elastic Cloud on Kubernetes',
    undefined,
  ],
  [{ 'app.kubernetes.io/component': 'database' }, { image: 'cockroachdb/cockroach:v24' }, 'CockroachDB', undefined],
])('pod %#', (labels, container, system, httpGet) => {
  const fit = fitOf({ metadata: { labels }, spec: { containers: [container] } });
  expect([fit?.recipe.system, fit?.httpGet]).toEqual([system, httpGet]);
});
