import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { issueAuthority, issueServing, type KeyPair } from './issue.js';
import { certificateOf, expiryOf } from './x509.js';

const AUTHORITY_SECONDS = 20 * 365 * 86_400;

function writePair(folder: string, stem: string, { cert, key }: KeyPair): void {
  for (const [name, text, mode] of [
    [`${stem}.key`, key, 0o600],
    [`${stem}.crt`, cert, 0o644],
  ] as const) {
    // A new file, so that the mode holds whatever was there before.
    const scratch = join(folder, `.${name}.new`);
    rmSync(scratch, { force: true });
    writeFileSync(scratch, text, { mode, flag: 'wx' });
    renameSync(scratch, join(folder, name));
  }
}

/** An authority that is already there is never overwritten, since whatever it signed would be orphaned. */
function existingAuthority(folder: string, neededUntil: number): KeyPair | undefined {
  const [cert, key] = ['ca.crt', 'ca.key'].map((name) => {
    const file = join(folder, name);
    return existsSync(file) ? readFileSync(file, 'utf8') : undefined;
  });
  if (cert === undefined && key === undefined) return undefined;
  const pair = { cert: cert ?? '', key: key ?? '' };
  const certificate = certificateOf(pair);
  const remedy = 'Move both away to make a new CA';
  if (!certificate?.ca) throw new Error(`ca.crt and ca.key in ${folder} are not a CA and its key. ${remedy}`);
  if (expiryOf(certificate) < neededUntil)
    throw new Error(`the CA in ${folder} expires on ${certificate.validTo}, too soon. ${remedy}`);
  return pair;
}

export async function writeCertificates(
  folder: string,
  hosts: readonly string[],
  seconds: number,
): Promise<{ isNewAuthority: boolean }> {
  const now = new Date();
  const existing = existingAuthority(folder, now.getTime() + seconds * 1000);
  const authority = existing ?? (await issueAuthority(now, AUTHORITY_SECONDS));
  const serving = await issueServing(authority, hosts, now, seconds);
  mkdirSync(folder, { recursive: true });
  // The folder may be inside any repository.
  if (!existsSync(join(folder, '.gitignore'))) writeFileSync(join(folder, '.gitignore'), '*.key\n');
  if (!existing) writePair(folder, 'ca', authority);
  writePair(folder, 'tls', serving);
  return { isNewAuthority: !existing };
}
