import { randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import { generate } from 'selfsigned';

/** PEM text. */
export interface KeyPair {
  cert: string;
  key: string;
}

// Clocks differ between the issuer and the API server.
export const BACKDATE_MS = 3_600_000;

// selfsigned signs with SHA-1 and ignores `days` unless told otherwise.
function options(now: Date, seconds: number): Parameters<typeof generate>[1] {
  return {
    keyType: 'ec',
    curve: 'P-256',
    algorithm: 'sha256',
    notBeforeDate: new Date(now.getTime() - BACKDATE_MS),
    notAfterDate: new Date(now.getTime() + seconds * 1000),
  };
}

export async function issueAuthority(now: Date, seconds: number): Promise<KeyPair> {
  // Two authorities share a bundle during a rotation, and a verifier finds the issuer by name.
  const issued = await generate([{ name: 'commonName', value: `zonewarden-ca-${randomBytes(4).toString('hex')}` }], {
    ...options(now, seconds),
    extensions: [
      { name: 'basicConstraints', cA: true, pathLenConstraint: 0, critical: true },
      { name: 'keyUsage', keyCertSign: true, digitalSignature: true, critical: true },
    ],
  });
  return { cert: issued.cert, key: issued.private };
}

export async function issueServing(
  authority: KeyPair,
  hosts: readonly string[],
  now: Date,
  seconds: number,
): Promise<KeyPair> {
  const issued = await generate([{ name: 'commonName', value: 'zonewarden' }], {
    ...options(now, seconds),
    ca: authority,
    extensions: [
      { name: 'basicConstraints', cA: false, critical: true },
      { name: 'keyUsage', digitalSignature: true, critical: true },
      { name: 'extKeyUsage', serverAuth: true },
      {
        name: 'subjectAltName',
        altNames: hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host })),
      },
    ],
  });
  return { cert: issued.cert, key: issued.private };
}
