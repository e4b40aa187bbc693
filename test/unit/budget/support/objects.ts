import { ZONE_LABEL } from '../../../../src/topology/zone.js';

export const NAMESPACE = 'ns';

export function identity(name: string, resourceVersion = '1', namespace = NAMESPACE) {
  return { namespace, name, uid: `uid-${name}`, resourceVersion };
}

export function ownerRef(kind: string, name: string, apiVersion = 'apps/v1') {
  return { apiVersion, kind, name, uid: `uid-${name}` };
}

export function node(name: string, labels: object = { [ZONE_LABEL]: name }) {
  return { ...identity(name, '1', ''), labels, taints: [], isCordoned: false, isDown: false, annotations: {} };
}

export function workload(name: string, wanted: number, more = {}) {
  return {
    ...identity(name),
    generation: 1,
    wanted,
    firstOrdinal: 0,
    rolloutRevision: 0,
    templateLabels: { app: 'app' },
    ...more,
  };
}

export function pod(name: string, nodeName: string | undefined, more = {}) {
  const state = { phase: 'Running', ready: true, hasBeenReady: true, readyChangedAt: 0, createdAt: 0 };
  return { ...identity(name), labels: { app: 'app' }, node: nodeName, ...state, ...more };
}

export function budget(spec = {}, name = 'budget') {
  const defaults = {
    selector: { matchLabels: { app: 'app' } },
    maxUnavailable: '100%',
    topologyKey: ZONE_LABEL,
    maxDisruptedZones: 1,
    unhealthyPodEvictionPolicy: 'AlwaysAllow',
    enforcement: 'Enforce',
  };
  return { ...identity(name), generation: 1, spec: { ...defaults, ...spec } };
}
