import type { X509Certificate } from 'node:crypto';
import { BACKDATE_MS, issueAuthority, issueServing } from './issue.js';
import { certificateOf, certificatesIn, covers, expiryOf, hostsOf, isTrustedBy } from './x509.js';

export const MATERIAL_KEYS = ['ca.crt', 'ca.key', 'tls.crt', 'tls.key'] as const;

/** The certificate Secret's data, as PEM text. A missing key is empty. */
export type Material = Record<(typeof MATERIAL_KEYS)[number], string>;

export interface Lifetimes {
  caSeconds: number;
  servingSeconds: number;
}

/** With a third of its life left, or when it would outlast the lifetime now asked for by half. */
function isDue(certificate: X509Certificate, now: Date, seconds: number): boolean {
  const issuedAt = Date.parse(certificate.validFrom) + BACKDATE_MS;
  const lifetime = expiryOf(certificate) - issuedAt;
  return expiryOf(certificate) - now.getTime() < lifetime / 3 || lifetime > seconds * 1500;
}

/** New material if what is stored is missing, damaged, due for renewal or not valid for the hosts. */
export async function renewed(
  stored: Material | undefined,
  hosts: readonly string[],
  { caSeconds, servingSeconds }: Lifetimes,
  now: Date,
): Promise<Material | undefined> {
  let authority = { cert: stored?.['ca.crt'] ?? '', key: stored?.['ca.key'] ?? '' };
  const authorityCertificate = certificateOf(authority);
  const serving = certificateOf({ cert: stored?.['tls.crt'] ?? '', key: stored?.['tls.key'] ?? '' });

  if (!authorityCertificate?.ca || isDue(authorityCertificate, now, caSeconds)) {
    authority = await issueAuthority(now, caSeconds);
  } else if (
    serving &&
    isTrustedBy([serving], [authorityCertificate]) &&
    hosts.every((host) => covers(serving, host)) &&
    !isDue(serving, now, servingSeconds)
  ) {
    return undefined;
  }
  // Replicas may be reached under different names, and must not take each other's away.
  const allHosts = [
    ...(serving ? hostsOf(serving) : []),
    ...hosts.filter((host) => !serving || !covers(serving, host)),
  ];
  const pair = await issueServing(authority, allHosts, now, servingSeconds);
  return { 'ca.crt': authority.cert, 'ca.key': authority.key, 'tls.crt': pair.cert, 'tls.key': pair.key };
}

/** Why the material cannot be served, if it cannot. */
export function flawOf(material: Material, host: string, now: Date): string | undefined {
  const serving = certificateOf({ cert: material['tls.crt'], key: material['tls.key'] });
  if (!serving) return 'tls.crt and tls.key are not a certificate and its key';
  if (!covers(serving, host)) return `tls.crt is not valid for ${host}`;
  if (expiryOf(serving) < now.getTime()) return `tls.crt expired on ${serving.validTo}`;
  const isSigned = isTrustedBy(certificatesIn(material['tls.crt']), certificatesIn(material['ca.crt']));
  return isSigned ? undefined : 'ca.crt does not hold the authority that signed tls.crt';
}
