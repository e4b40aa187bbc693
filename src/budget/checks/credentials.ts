import type { RequestOptions } from 'node:https';
import { createSecureContext, type ConnectionOptions } from 'node:tls';
import NodeCache from 'node-cache';
import { hasCode, type KubeClient } from '../../kube/client.js';
import type { KubeObject } from '../../kube/identity.js';
import { OBJECT_NAME } from '../../kube/names.js';
import { pathOf, SECRETS } from '../../kube/resources.js';
import { entryOf } from '../../runtime/maps.js';
import { truncate } from '../../runtime/text.js';
import { CheckError } from './request.js';

const OPT_IN = 'zonewarden.io/checks';
const REMEMBER_SECONDS = 10;
const MOST_CHARACTERS_SHOWN = 40;

export interface Credentials {
  headers: Record<string, string>;
  tls: RequestOptions & ConnectionOptions;
  /** What must never be shown, even if a pod echoes it. */
  secrets: string[];
}

type Secret = KubeObject & { data?: Record<string, string> };

/** Of an answer's text, for a message. */
export function shown(text: string, secrets: readonly string[] = []): string {
  // One character stands in at first, so that no secret is found again in the stars of another.
  const hidden = secrets.reduce((left, secret) => left.replaceAll(secret, '\0'), text);
  return truncate(hidden.slice(0, MOST_CHARACTERS_SHOWN + 1).replaceAll('\0', '***'), MOST_CHARACTERS_SHOWN) || '""';
}

function credentialsIn({ data = {} }: Secret): Credentials {
  const values = Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString().trim()]);
  const all = Object.fromEntries(values) as Record<string, string | undefined>;
  const { token, username, password = '', tenant, 'ca.crt': ca, 'tls.crt': cert, 'tls.key': key } = all;
  const basic = username && Buffer.from(`${username}:${password}`).toString('base64');
  const authorization = token ? `Bearer ${token}` : basic && `Basic ${basic}`;
  const secureContext = createSecureContext({ ca, cert, key, allowPartialTrustChain: true });
  return {
    headers: { ...(authorization && { authorization }), ...(tenant && { 'x-scope-orgid': tenant }) },
    tls: { secureContext, ...(ca && { rejectUnauthorized: true }) },
    secrets: [basic, token, password, username].flatMap((secret) => secret || []),
  };
}

/** Reads the Secrets of checks. Zonewarden has no right to a tenant's until the namespace grants it that one. */
export class Secrets {
  private readonly known = new NodeCache({ stdTTL: REMEMBER_SECONDS, useClones: false });

  constructor(
    private readonly client: KubeClient,
    readonly ownNamespace: string,
  ) {}

  /** `isTrusted`: the administrator named it, and not a budget's author. */
  async read(namespace: string, name: string | undefined, isTrusted = false): Promise<Credentials> {
    if (!name) return { headers: {}, tls: {}, secrets: [] };
    const key = `${isTrusted} ${namespace} ${name}`;
    return entryOf<string, Promise<Credentials>>(this.known, key, () => this.fetch(namespace, name, isTrusted));
  }

  private async fetch(namespace: string, name: string, isTrusted: boolean): Promise<Credentials> {
    const fault = (problem: string): Error => new CheckError(`cannot be asked, since Secret ${name} ${problem}`);
    const [kubectl, role] = [`kubectl -n ${namespace}`, `zonewarden-${name}`];
    const grant =
      `${kubectl} create role ${role} --verb=get --resource=secrets --resource-name=${name} && ` +
      `${kubectl} create rolebinding ${role} --role=${role} --serviceaccount=${this.ownNamespace}:${OBJECT_NAME}`;
    const secret = await this.client.get<Secret>(pathOf(SECRETS, namespace, name)).catch((error: unknown) => {
      if (hasCode(error, 403)) throw fault(`is not granted to Zonewarden (run: ${grant})`);
      throw fault(hasCode(error, 404) ? 'was not found' : 'could not be read');
    });
    // A grant by name is how a Secret opts in. A right that we have for another reason says nothing of this one.
    const isUnsure = !isTrusted && secret.metadata?.labels?.[OPT_IN] !== 'true';
    const everySecret = { namespace, verb: 'get', resource: 'secrets' };
    if (isUnsure && (namespace === this.ownNamespace || (await this.client.may(everySecret))))
      throw fault(`has not opted in (run: ${kubectl} label secret ${name} ${OPT_IN}=true)`);
    try {
      return credentialsIn(secret);
    } catch {
      throw fault('has a certificate or key that cannot be read');
    }
  }
}
