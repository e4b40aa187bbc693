import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { entryOf, remembering } from '../runtime/maps.js';
import type { KeyPair } from './issue.js';

/** The certificates of a PEM bundle. Anything that does not parse is left out. The same few are read every second. */
export const certificatesIn = remembering(16, (pem): readonly X509Certificate[] =>
  (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  }),
);

const privateKeyIn = remembering(4, (pem) => createPrivateKey(pem));

/** The pair's first certificate, if the key belongs to it. */
export function certificateOf({ cert, key }: KeyPair): X509Certificate | undefined {
  const [certificate] = certificatesIn(cert);
  try {
    return certificate?.checkPrivateKey(privateKeyIn(key)) ? certificate : undefined;
  } catch {
    return undefined;
  }
}

export function expiryOf(certificate: X509Certificate): number {
  return Date.parse(certificate.validTo);
}

export function covers(certificate: X509Certificate, host: string): boolean {
  return (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host, { subject: 'never' })) !== undefined;
}

export function hostsOf(certificate: X509Certificate): string[] {
  return [...(certificate.subjectAltName ?? '').matchAll(/(?:DNS|IP Address):([\w.:*-]+)/g)].flatMap(
    ([, host]) => host ?? [],
  );
}

const signatures = new WeakMap<X509Certificate, Map<string, boolean>>();

function isSignedBy(certificate: X509Certificate, authority: X509Certificate): boolean {
  const known = entryOf(signatures, certificate, () => new Map<string, boolean>());
  return entryOf(known, authority.fingerprint256, () => certificate.verify(authority.publicKey));
}

/** Whether a chain, leaf first, leads to one of the authorities. */
export function isTrustedBy(chain: readonly X509Certificate[], authorities: readonly X509Certificate[]): boolean {
  return chain.some((certificate) => authorities.some((authority) => isSignedBy(certificate, authority)));
}

export function includes(bundle: readonly X509Certificate[], { fingerprint256 }: X509Certificate): boolean {
  return bundle.some((certificate) => certificate.fingerprint256 === fingerprint256);
}
