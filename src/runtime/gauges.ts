import { Gauge, type Registry } from 'prom-client';

export type Sample = [labels: Record<string, string>, value: number];

// Three zones for each of the most budgets that a namespace may have.
const MOST_SERIES_PER_NAMESPACE = 1500;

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
      const counts = new Map<string | undefined, number>();
      for await (const each of sample()) {
        const { namespace } = each[0];
        const count = counts.get(namespace) ?? 0;
        counts.set(namespace, count + 1);
        if (count < MOST_SERIES_PER_NAMESPACE) samples.push(each);
      }
      gauge.reset();
      if (!description.labelNames) gauge.remove({});
      for (const [labels, value] of samples) gauge.set(labels, value);
    },
  });
  registry.registerMetric(gauge);
}
