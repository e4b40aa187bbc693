import type { V1Node } from '@kubernetes/client-node';
import type { KubeClient, Page } from '../kube/client.js';
import type { Wire } from '../kube/identity.js';
import { NODES, pathOf, PODS } from '../kube/resources.js';
import { pause, systemClock } from '../runtime/clock.js';
import type { RawPod } from '../topology/pod.js';
import { ZONE_LABEL } from '../topology/zone.js';

export type Sighting = { name: string; zone: string; state: 'up' | 'stopping' | 'starting' };

/**
 * Watches a namespace's pods and records the worst that it sees. It shares no logic with the server: a zone is down
 * while it has fewer Ready pods than at the start, so the pods must be tied to their zones.
 */
export class Witness {
  mostZonesDown = 0;
  mostPodsDownInAZone = 0;
  /** The zones in the order in which they went down. */
  readonly order: string[] = [];
  /** How many pods each zone had at the start. */
  readonly sizes = new Map<string, number>();
  /** How often the API server could not resume the watch, so that some moments went unseen. */
  gaps = 0;
  onChange?: () => void;
  private readonly sightings = new Map<string, Sighting>();
  private version = '';

  private constructor(private readonly zoneOfNode: ReadonlyMap<string | undefined, string | undefined>) {}

  static async start(client: KubeClient, namespace: string, signal: AbortSignal, key = ZONE_LABEL): Promise<Witness> {
    const nodes = await client.list<Wire<V1Node>>(pathOf(NODES));
    const witness = new Witness(new Map(nodes.map(({ metadata }) => [metadata?.name, metadata?.labels?.[key]])));
    await witness.list(client, namespace);
    for (const { zone } of witness.sightings.values()) witness.sizes.set(zone, (witness.sizes.get(zone) ?? 0) + 1);
    void witness.follow(client, namespace, signal);
    return witness;
  }

  podsIn(zone: string): Sighting[] {
    return [...this.sightings.values()].filter((sighting) => sighting.zone === zone);
  }

  zonesDown(): string[] {
    return [...this.sizes.keys()].filter((zone) => this.podsDownIn(zone) > 0).sort();
  }

  private podsDownIn(zone: string): number {
    return (this.sizes.get(zone) ?? 0) - this.podsIn(zone).filter(({ state }) => state === 'up').length;
  }

  private async list(client: KubeClient, namespace: string): Promise<void> {
    const { items, metadata } = await client.get<Page<RawPod>>(pathOf(PODS, namespace));
    this.observe(() => {
      this.sightings.clear();
      for (const pod of items) this.note(pod);
    });
    this.version = metadata.resourceVersion;
  }

  private async follow(client: KubeClient, namespace: string, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const query = `?watch=true&allowWatchBookmarks=true&timeoutSeconds=60&resourceVersion=${this.version}`;
      const step = this.version
        ? client.stream(pathOf(PODS, namespace) + query, 70_000, signal, (line) => this.apply(line))
        : this.list(client, namespace);
      await step.catch(() => pause(systemClock, 100, signal));
    }
  }

  private apply(line: string): void {
    const { type, object } = JSON.parse(line) as { type: string; object: RawPod };
    this.version = object.metadata?.resourceVersion ?? '';
    if (type === 'ERROR') this.gaps++;
    else if (type === 'DELETED') this.observe(() => this.sightings.delete(object.metadata?.uid ?? ''));
    else if (type !== 'BOOKMARK') this.observe(() => this.note(object));
  }

  private observe(change: () => unknown): void {
    const wereDown = this.zonesDown();
    change();
    const down = this.zonesDown();
    this.order.push(...down.filter((zone) => !wereDown.includes(zone) && zone !== this.order.at(-1)));
    this.mostZonesDown = Math.max(this.mostZonesDown, down.length);
    this.mostPodsDownInAZone = Math.max(this.mostPodsDownInAZone, ...down.map((zone) => this.podsDownIn(zone)));
    this.onChange?.();
  }

  private note({ metadata, spec, status }: RawPod): void {
    const zone = this.zoneOfNode.get(spec?.nodeName);
    if (zone === undefined) return;
    const isReady = status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True');
    const state = metadata?.deletionTimestamp ? 'stopping' : isReady ? 'up' : 'starting';
    this.sightings.set(metadata?.uid ?? '', { name: metadata?.name ?? '', zone, state });
  }
}
