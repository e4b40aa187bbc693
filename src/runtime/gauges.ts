import { Gauge, type Registry } from 'prom-client';

export type Sample = [labels: Record<string, string>, value: number];

/** A gauge that is worked out at each scrape, so that a series goes when its subject does. */
export function sampledGauge(
  registry: Registry,
  description: { name: string; help: string; labelNames?: string[] },
  sample: () => Iterable<Sample>,
): void {
  const gauge: Gauge = new Gauge({
    ...description,
    registers: [],
    collect() {
      gauge.reset();
      if (!description.labelNames) gauge.remove({});
      for (const [labels, value] of sample()) gauge.set(labels, value);
    },
  });
  registry.registerMetric(gauge);
}
