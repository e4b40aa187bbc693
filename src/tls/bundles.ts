import type { X509Certificate } from 'node:crypto';
import { ignoring } from '../kube/client.js';
import { Collection } from '../kube/collection.js';
import { Informer, type Connection } from '../kube/informer.js';
import { OBJECT_NAME } from '../kube/names.js';
import { MUTATING_WEBHOOKS, pathOf, VALIDATING_WEBHOOKS, type Resource } from '../kube/resources.js';
import {
  trimWebhookConfiguration,
  type WebhookConfiguration,
  type WebhookEntry,
} from '../kube/webhook-configuration.js';
import { certificatesIn, includes } from './x509.js';

const NO_ENTRIES: readonly WebhookEntry[] = [];

interface Watched {
  resource: Resource;
  into: Collection<WebhookConfiguration>;
  watch: Pick<Informer, 'confirmedAt'>;
}

/** The `caBundle` of every entry in our webhook configurations. The chart renders none, so ours survive upgrades. */
export class Bundles {
  private readonly watched: Watched[];

  constructor(
    private readonly connection: Connection,
    onChange: () => void,
  ) {
    this.watched = [VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS].map((resource) => {
      const into = new Collection<WebhookConfiguration>();
      into.onChange(onChange);
      const source = { resource, name: OBJECT_NAME, into, trim: trimWebhookConfiguration, isLeisurely: true };
      return { resource, into, watch: new Informer(connection, source).start() };
    });
  }

  entriesOf(resource: Resource): readonly WebhookEntry[] {
    const watched = this.watched.find((candidate) => candidate.resource === resource);
    return watched?.into.named(OBJECT_NAME)?.webhooks ?? NO_ENTRIES;
  }

  allHold(authorities: readonly X509Certificate[]): boolean {
    return this.watched.every(
      ({ resource, watch }) =>
        watch.confirmedAt !== undefined &&
        this.entriesOf(resource).every(({ caBundle }) => {
          const bundle = certificatesIn(caBundle);
          return authorities.every((authority) => includes(bundle, authority));
        }),
    );
  }

  holdOthersThan(authorities: readonly X509Certificate[]): boolean {
    const entries = this.watched.flatMap(({ resource }) => this.entriesOf(resource));
    return entries.some(({ caBundle }) => certificatesIn(caBundle).some((present) => !includes(authorities, present)));
  }

  /** Puts the authorities into every bundle. Other replicas may still need the others, so those go only when told. */
  async publish(authorities: readonly X509Certificate[], dropsOthers: boolean): Promise<void> {
    for (const { resource, into } of this.watched) {
      const configuration = into.named(OBJECT_NAME);
      const webhooks = (configuration?.webhooks ?? []).flatMap(({ name, caBundle }) => {
        const present = certificatesIn(caBundle);
        const kept = present.filter((certificate) => !dropsOthers || includes(authorities, certificate));
        const added = authorities.filter((authority) => !includes(present, authority));
        if (added.length === 0 && kept.length === present.length) return [];
        const pem = [...added, ...kept].map((certificate) => certificate.toString()).join('');
        return [{ name, clientConfig: { caBundle: Buffer.from(pem).toString('base64') } }];
      });
      if (webhooks.length === 0) continue;
      const patch = { metadata: { resourceVersion: configuration?.resourceVersion }, webhooks };
      await this.connection.client.strategicPatch(pathOf(resource, '', OBJECT_NAME), patch).catch(ignoring(404, 409));
    }
  }
}
