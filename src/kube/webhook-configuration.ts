import type { V1ValidatingWebhookConfiguration } from '@kubernetes/client-node';
import { identityOf, type Identity, type Wire } from './identity.js';
import type { LabelSelector } from './selector.js';

export interface WebhookEntry {
  name: string;
  /** PEM text. */
  caBundle: string;
  failsClosed: boolean;
  namespaceSelector: LabelSelector;
  resources: string[];
}

export interface WebhookConfiguration extends Identity {
  webhooks: WebhookEntry[];
}

export function trimWebhookConfiguration(raw: Wire<V1ValidatingWebhookConfiguration>): WebhookConfiguration {
  return {
    ...identityOf(raw),
    webhooks: (raw.webhooks ?? []).map((webhook) => ({
      name: webhook.name,
      caBundle: Buffer.from(webhook.clientConfig.caBundle ?? '', 'base64').toString(),
      failsClosed: webhook.failurePolicy !== 'Ignore',
      namespaceSelector: webhook.namespaceSelector ?? {},
      resources: (webhook.rules ?? []).flatMap((rule) => rule.resources ?? []),
    })),
  };
}
