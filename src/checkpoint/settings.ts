import { Type, type Static } from 'typebox';
import { labelSelector } from '../kube/definition.js';
import { section } from '../runtime/settings-section.js';
import { DEFAULT_KEYS, DEFAULT_NAMESPACES } from './marks.js';

const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export const CheckpointSettingsSchema = section({
  enabled: Type.Boolean({ default: true }),
  namespaces: Type.Array(Type.String(), { default: DEFAULT_NAMESPACES }),
  selectors: Type.Array(labelSelector('Pods to mark.'), {
    default: [
      { matchLabels: { tier: 'control-plane' } },
      ...['component', 'k8s-app'].map((key) => ({ matchExpressions: [{ key, operator: 'In', values: COMPONENTS }] })),
    ],
  }),
  annotationKeys: Type.Array(Type.String({ minLength: 1 }), { default: DEFAULT_KEYS }),
});

export type CheckpointSettings = Static<typeof CheckpointSettingsSchema>;
