import { Gauge, type Registry } from 'prom-client';

export type Sample = [labels: Record<string, string>, value: number];

/** A gauge that is worked out at each scrape, so that a series goes when its subject does. */
export function sampledGauge(
  registry: Registry,
  description: { name: string; help: string; labelNames?: string[] },
  sample: () => Iterable<Sample> | AsyncIterable<Sample>,
): void {
  const gauge: Gauge = new Gauge({
    ...description,
    registers: [],
    async collect() {
      const samples: Sample[] = [];
      for await (const each of sample()) samples.push(each);
      gauge.reset();
      if (!description.labelNames) gauge.remove({});
      for (const [labels, value] of samples) gauge.set(labels, value);
    },
  });
  registry.registerMetric(gauge);
}
