import type { V1RuleWithOperations, V1ValidatingWebhookConfiguration } from '@kubernetes/client-node';
import { identityOf, type Identity, type Wire } from './identity.js';
import { matches, type Labels, type LabelSelector } from './selector.js';

export interface WebhookEntry {
  name: string;
  /** PEM text. */
  caBundle: string;
  failsClosed: boolean;
  namespaceSelector: LabelSelector;
  seesEvictions: boolean;
}

export interface WebhookConfiguration extends Identity {
  webhooks: WebhookEntry[];
}

function coversEvictions({ apiGroups = [], operations = [], resources = [] }: V1RuleWithOperations): boolean {
  return (
    apiGroups.some((group) => ['', '*'].includes(group)) &&
    operations.some((operation) => ['CREATE', '*'].includes(operation)) &&
    resources.some((resource) => /^(pods|\*)\/(eviction|\*)$/.test(resource))
  );
}

export function trimWebhookConfiguration(raw: Wire<V1ValidatingWebhookConfiguration>): WebhookConfiguration {
  return {
    ...identityOf(raw),
    webhooks: (raw.webhooks ?? []).map((webhook) => ({
      name: webhook.name,
      caBundle: Buffer.from(webhook.clientConfig.caBundle ?? '', 'base64').toString(),
      failsClosed: webhook.failurePolicy !== 'Ignore',
      namespaceSelector: webhook.namespaceSelector ?? {},
      seesEvictions: webhook.rules?.some(coversEvictions) ?? false,
    })),
  };
}

/** The entries that are asked about evictions in a namespace with these labels. */
export function evictionWebhooks(entries: readonly WebhookEntry[], namespaceLabels: Labels): WebhookEntry[] {
  return entries.filter(
    ({ seesEvictions, namespaceSelector }) => seesEvictions && matches(namespaceSelector, namespaceLabels),
  );
}
