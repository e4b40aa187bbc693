import fs from 'node:fs';
import { join } from 'node:path';
import { Type, type Static } from 'typebox';
import { ApiError, hasCode, KubeClient } from '../kube/client.js';
import type { ClientConfig } from '../kube/kubeconfig.js';
import { messageOf } from '../runtime/errors.js';
import { entryOf } from '../runtime/maps.js';
import { validator } from '../runtime/validation.js';
import { ifPresent, removeFile, replaceFile } from './disk.js';
import { FORMAT_VERSION } from './format.js';

const AddressesSchema = Type.Object({
  version: Type.Literal(FORMAT_VERSION),
  servers: Type.Array(Type.String({ pattern: '^https?://' })),
  caData: Type.Optional(Type.String()),
  witness: Type.Optional(Type.Object({ token: Type.String(), expirationTimestamp: Type.String() })),
});
const validate = validator(AddressesSchema, 'api.json');

type Addresses = Static<typeof AddressesSchema>;
export type Witness = NonNullable<Addresses['witness']>;

export const CALL_TIMEOUT_MS = 4000;
const MOST_SERVERS = 6;

/**
 * The addresses of the API, kept on the disk with its CA: after a reboot there is no Service until the API is back.
 * So is a token of the witness, a ServiceAccount with no rights that exists for as long as the chart is installed.
 */
export class ApiServers {
  private readonly file: string;
  private readonly clients = new Map<string, KubeClient>();
  private known: Addresses = { version: FORMAT_VERSION, servers: [] };
  private last?: string;
  private failures: unknown[] = [];

  /** The standby has no `own`. */
  constructor(
    stateFolder: string,
    private readonly own?: ClientConfig,
  ) {
    this.file = join(stateFolder, 'api.json');
  }

  /** Throws if the file is damaged. */
  load(): void {
    const text = ifPresent(() => fs.readFileSync(this.file, 'utf8'));
    if (text !== undefined) this.known = validate(JSON.parse(text));
    for (const client of this.clients.values()) client.close();
    this.clients.clear();
  }

  /** Writes only what is new. The addresses learnt longest ago make room. */
  remember(advertised: readonly string[], witness = this.known.witness): void {
    const cluster = this.own?.cluster;
    if (!cluster) return;
    const caData = cluster.caFile ? fs.readFileSync(cluster.caFile, 'base64') : cluster.caData;
    const added = advertised.filter((server) => URL.canParse(server) && !this.known.servers.includes(server));
    const servers = [...new Set([cluster.server, ...added, ...this.known.servers])].slice(0, MOST_SERVERS);
    const next: Addresses = { version: FORMAT_VERSION, servers, caData, witness };
    if (JSON.stringify(next) === JSON.stringify(this.known) && fs.existsSync(this.file)) return;
    replaceFile(this.file, JSON.stringify(next));
    this.known = next;
  }

  /** An address at which the API is ready, the same one for as long as it lasts. */
  async answering(): Promise<string | undefined> {
    const { last } = this;
    this.failures = [];
    if (last && (await this.answers(last))) return last;
    const servers = new Set([this.own?.cluster.server, ...this.known.servers]);
    const others = [...servers].filter((server) => server !== undefined).filter((server) => server !== last);
    const tries = others.map(async (server) => ((await this.answers(server)) ? server : Promise.reject(new Error())));
    return (this.last = await Promise.any(tries).catch(() => undefined));
  }

  /** Whether the last probe met only certificates that the CA does not vouch for. One may merely lack an address. */
  get hasBadCertificate(): boolean {
    const wasAnswered = this.last !== undefined || this.failures.some((error) => error instanceof ApiError);
    return !wasAnswered && this.failures.some((error) => /certificate/i.test(messageOf(error)));
  }

  /** A token that has not expired is turned down once its ServiceAccount has gone. */
  async isWitnessGone(now: number): Promise<boolean> {
    const { token, expirationTimestamp = '' } = this.known.witness ?? {};
    if (!this.last || !(now < Date.parse(expirationTimestamp))) return false;
    const client = new KubeClient({ ...this.configFor(this.last), user: { name: 'witness', token } });
    const answer = await client.get('/version', CALL_TIMEOUT_MS).catch((error: unknown) => error);
    client.close();
    return hasCode(answer, 401);
  }

  configFor(server: string): ClientConfig {
    const base = this.own?.cluster ?? { caData: this.known.caData, skipTLSVerify: false };
    return { cluster: { ...base, server }, user: this.own?.user ?? { name: 'anonymous' } };
  }

  erase(): void {
    removeFile(this.file);
  }

  private async answers(server: string): Promise<boolean> {
    const client = entryOf(this.clients, server, () => new KubeClient(this.configFor(server)));
    try {
      // The verbose form ends in a newline, which a stream needs.
      await client.stream('/readyz?verbose', CALL_TIMEOUT_MS, new AbortController().signal, () => undefined);
      return true;
    } catch (error) {
      this.failures.push(error);
      return hasCode(error, 401, 403, 429);
    }
  }
}
