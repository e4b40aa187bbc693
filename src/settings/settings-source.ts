import { ApiError } from '../kube/client.js';
import { Collection } from '../kube/collection.js';
import { identityOf, type Identity, type KubeObject } from '../kube/identity.js';
import { Informer, type Connection } from '../kube/informer.js';
import { OBJECT_NAME } from '../kube/names.js';
import { CONFIG_MAPS, pathOf } from '../kube/resources.js';
import { jittered, pause } from '../runtime/clock.js';
import { messageOf } from '../runtime/errors.js';
import { parseSettings, SETTINGS_KEY, type Settings } from './settings.js';

type RawConfigMap = KubeObject & { data?: Record<string, string> };

// Long enough for the rest of the chart to be applied, and for RBAC to reach every API server.
const PATIENCE_MS = 10_000;

async function readFirst({ client, signal, clock }: Connection, namespace: string): Promise<RawConfigMap> {
  const giveUpAt = clock.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await client.get(pathOf(CONFIG_MAPS, namespace, OBJECT_NAME));
    } catch (error) {
      if (signal.aborted || clock.now() > giveUpAt) throw error;
      await pause(clock, jittered(500), signal);
    }
  }
}

/** The chart's ConfigMap, which is the one channel for settings. */
export class SettingsSource {
  private readonly listeners: (() => void)[] = [];

  private constructor(public current: Settings) {}

  /** Bad settings stop start-up. Later, they are logged and the last good ones stay in force. */
  static async start(connection: Connection, namespace: string): Promise<SettingsSource> {
    const where = `ConfigMap ${namespace}/${OBJECT_NAME}`;
    let source: SettingsSource;
    try {
      source = new SettingsSource(parseSettings((await readFirst(connection, namespace)).data?.[SETTINGS_KEY]));
    } catch (error) {
      const hint = error instanceof ApiError ? '. Is the chart installed in that namespace?' : '';
      throw new Error(`cannot use ${where}: ${messageOf(error)}${hint}`);
    }

    const into = new Collection<Identity & { text: string | undefined }>();
    into.onChange((previous, next) => {
      if (!next || (previous && previous.text === next.text)) return;
      try {
        source.current = parseSettings(next.text);
      } catch (error) {
        connection.log.error({ error: messageOf(error) }, `ignoring the change to ${where}`);
        return;
      }
      for (const listener of source.listeners) listener();
    });
    const trim = (raw: RawConfigMap): Identity & { text: string | undefined } => ({
      ...identityOf(raw),
      text: raw.data?.[SETTINGS_KEY],
    });
    const watched = { resource: CONFIG_MAPS, namespace, name: OBJECT_NAME, isLeisurely: true };
    new Informer(connection, { ...watched, into, trim }).start();
    return source;
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }
}
