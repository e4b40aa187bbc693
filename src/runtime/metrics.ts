import { Counter, Gauge, Histogram, Registry } from 'prom-client';

export type Sample = [labels: Record<string, string>, value: number];

// Three zones for each of the most budgets that a namespace may have.
const MOST_SERIES_PER_NAMESPACE = 1500;

export class Metrics extends Registry {
  counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this] });
  }

  histogram(name: string, help: string, buckets: number[], ...labelNames: string[]): Histogram {
    return new Histogram({ name, help, buckets, labelNames, registers: [this] });
  }

  /** It is worked out at each scrape, so that a series goes when its subject does. */
  gauge(
    name: string,
    help: string,
    labelNames: string[],
    sample: () => Iterable<Sample> | AsyncIterable<Sample>,
  ): void {
    const collect = async (): Promise<void> => {
      const samples: Sample[] = [];
      const counts = new Map<string | undefined, number>();
      for await (const each of sample()) {
        const { namespace } = each[0];
        const count = counts.get(namespace) ?? 0;
        counts.set(namespace, count + 1);
        if (count < MOST_SERIES_PER_NAMESPACE) samples.push(each);
      }
      gauge.reset();
      if (labelNames.length === 0) gauge.remove({});
      for (const [labels, value] of samples) gauge.set(labels, value);
    };
    const gauge: Gauge = new Gauge({ name, help, labelNames, collect, registers: [this] });
  }

  /** A gauge with no labels. */
  value(name: string, help: string, sample: () => number): void {
    this.gauge(name, help, [], () => [[{}, sample()]]);
  }
}
