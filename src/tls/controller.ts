import type { X509Certificate } from 'node:crypto';
import { Collection } from '../kube/collection.js';
import type { KubeObject } from '../kube/identity.js';
import { Informer, type Connection } from '../kube/informer.js';
import { pathOf, SECRETS } from '../kube/resources.js';
import { repeat, type Instrument } from '../runtime/repeat.js';
import { Wakeup } from '../runtime/wakeup.js';
import { Bundles } from './bundles.js';
import type { KeyPair } from './issue.js';
import { flawOf, renewed, type Material } from './material.js';
import { storeSecret, trimSecret, type CertificateSecret } from './secret.js';
import type { TlsSettings } from './settings.js';
import { certificatesIn, expiryOf, includes, isTrustedBy } from './x509.js';

export interface CertificateOptions {
  namespace: string;
  /** The name under which the API server calls us. */
  host: string;
  settings: () => TlsSettings;
  serve: (pair: KeyPair) => void | Promise<void>;
}

const INTERVAL_MS = 1000;
// Every API server has seen a new caBundle this long after we have.
const TRUST_SPREADS_MS = 3000;
// Every replica that can reach the API has moved to a new authority after this long.
const OVERLAP_MS = 60_000;

/**
 * Keeps the served certificate, the Secret and every `caBundle` in step. A new authority is published first and used
 * afterwards, and the old one is withdrawn last, so no request ever meets a certificate that it cannot verify.
 */
export class CertificateController {
  readonly bundles: Bundles;
  /** Why this replica cannot be called yet. */
  obstacle: string | undefined = 'the certificate Secret has not been read yet';
  private served?: Material;
  private secret?: { name: string; into: Collection<CertificateSecret>; isSynced(): boolean; stop(): void };
  private authority = { pem: '', since: 0, trustedSince: Infinity };
  private readonly wakeup = new Wakeup();

  constructor(
    private readonly connection: Connection,
    private readonly options: CertificateOptions,
  ) {
    this.bundles = new Bundles(connection, () => this.wakeup.ring());
  }

  run(instrument: Instrument): Promise<void> {
    const repetition = { ...this.connection, task: 'certificates', intervalMs: INTERVAL_MS, wakeup: this.wakeup };
    return repeat(
      repetition,
      instrument(() => this.reconcile()),
    );
  }

  /** When what we serve expires, in milliseconds since 1970. */
  expiries(): { serving: number; ca: number } | undefined {
    if (!this.served) return undefined;
    const expiries = (pem: string): number[] => certificatesIn(pem).map(expiryOf);
    return { serving: Math.min(...expiries(this.served['tls.crt'])), ca: Math.max(...expiries(this.served['ca.crt'])) };
  }

  private async reconcile(): Promise<void> {
    try {
      const material = await this.usableMaterial();
      if (material) await this.moveTo(material);
    } finally {
      // Whatever is wrong with the Secret, the certificate that we serve must stay trusted.
      await this.publish();
    }
  }

  private async usableMaterial(): Promise<Material | undefined> {
    const { namespace, host } = this.options;
    const settings = this.options.settings();
    const name = settings.secretName;
    const source = this.watchSecret(name);
    if (!source.isSynced()) return undefined;
    const secret = source.into.get(namespace, name);
    const now = new Date(this.connection.clock.wallTime());

    const renewal = settings.mode === 'selfManaged' && (await renewed(secret?.material, [host], settings, now));
    if (renewal) {
      await storeSecret(this.connection.client, secret ?? { namespace, name }, renewal);
      return undefined;
    }
    const flaw = secret ? flawOf(secret.material, host, now) : 'it does not exist';
    if (!flaw) return secret?.material;
    const problem = `cannot use Secret ${namespace}/${name}: ${flaw}`;
    if (!this.served) this.obstacle = problem;
    throw new Error(problem);
  }

  private async moveTo(material: Material): Promise<void> {
    const now = this.connection.clock.now();
    const pem = material['ca.crt'];
    if (pem !== this.authority.pem) this.authority = { pem, since: now, trustedSince: Infinity };
    const isPublished = this.bundles.allHold(certificatesIn(pem));
    this.authority.trustedSince = isPublished ? Math.min(this.authority.trustedSince, now) : Infinity;

    const isSafe =
      !this.served ||
      isTrustedBy(certificatesIn(material['tls.crt']), certificatesIn(this.served['ca.crt'])) ||
      now - this.authority.trustedSince >= TRUST_SPREADS_MS;
    if (isSafe && material['tls.crt'] !== this.served?.['tls.crt']) {
      await this.options.serve({ cert: material['tls.crt'], key: material['tls.key'] });
      this.connection.log.info({ expires: certificatesIn(material['tls.crt'])[0]?.validTo }, 'serving a certificate');
    }
    if (isSafe) this.served = material;
    // Once callable, always: going unready over a wiped bundle would only keep calls away after it is mended.
    if (this.obstacle) this.obstacle = isPublished && isSafe ? undefined : 'not every caBundle holds our CA yet';
  }

  private async publish(): Promise<void> {
    const authorities: X509Certificate[] = [];
    for (const certificate of certificatesIn(this.authority.pem + (this.served?.['ca.crt'] ?? ''))) {
      if (!includes(authorities, certificate)) authorities.push(certificate);
    }
    if (authorities.length === 0) return;
    const isOverlapOver = this.connection.clock.now() - this.authority.since > OVERLAP_MS;
    const dropsOthers = isOverlapOver && this.bundles.holdOthersThan(authorities) && (await this.isAuthorityCurrent());
    await this.bundles.publish(authorities, dropsOthers);
  }

  /** Read live: to a replica whose watch of the Secret lags, the newest authority looks like one to withdraw. */
  private async isAuthorityCurrent(): Promise<boolean> {
    const query = { fieldSelector: `metadata.name=${this.options.settings().secretName}` };
    const [raw] = await this.connection.client.list<KubeObject>(pathOf(SECRETS, this.options.namespace), query);
    return raw !== undefined && trimSecret(raw).material['ca.crt'] === this.authority.pem;
  }

  private watchSecret(name: string): NonNullable<CertificateController['secret']> {
    if (this.secret?.name === name) return this.secret;
    this.secret?.stop();
    const stopper = new AbortController();
    const connection = { ...this.connection, signal: AbortSignal.any([this.connection.signal, stopper.signal]) };
    const into = new Collection<CertificateSecret>();
    into.onChange(() => this.wakeup.ring());
    const watched = { resource: SECRETS, namespace: this.options.namespace, name, isLeisurely: true };
    const watch = new Informer(connection, { ...watched, into, trim: trimSecret }).start();
    return (this.secret = { name, into, isSynced: () => watch.confirmedAt !== undefined, stop: () => stopper.abort() });
  }
}
