import { labelValue, type Labels, type LabelSelector } from '../kube/selector.js';
import type { Topology } from './topology.js';

export const ZONE_LABEL = 'topology.kubernetes.io/zone';

/** A value of the topology label, or one of the stand-ins below. No label value can hold a bracket. */
export type Zone = string;

/** The nodes that lack the label, together. */
export const UNLABELLED: Zone = '(unlabelled)';

/** A pod whose zone cannot be told is a zone of its own. */
export function unknownZone(podName: string): Zone {
  return `(unknown: ${podName})`;
}

export function isUnknown(zone: Zone): boolean {
  return zone.startsWith('(unknown');
}

/** A pod, or a record of one. */
export interface Placed {
  node?: string | undefined;
  /** What the node's labels said when the record was made. */
  zones?: Labels;
  labels?: Labels;
}

export function zoneOf(topology: Topology, topologyKey: string, { node, zones = {} }: Placed): Zone | undefined {
  // A record outranks the node, whose name may by now belong to a machine in another zone.
  const recorded = labelValue(zones, topologyKey);
  if (recorded) return recorded;
  const labels = node === undefined ? undefined : topology.labelsOfNode(node);
  return labels && (labelValue(labels, topologyKey) || UNLABELLED);
}

/** By the pod's own label where there is a `zoneLabel`, and otherwise by its node's. */
export function zoneBy(
  topology: Topology,
  keys: { topologyKey: string; zoneLabel?: string },
  placed: Placed,
): Zone | undefined {
  if (!keys.zoneLabel) return zoneOf(topology, keys.topologyKey, placed);
  return placed.labels && (labelValue(placed.labels, keys.zoneLabel) || UNLABELLED);
}

/** From 1.35 a pod gets these labels when it is bound, so a selector with one misses every unscheduled pod. */
export function isCopiedFromNode(key: string): boolean {
  return key === ZONE_LABEL || key === 'topology.kubernetes.io/region';
}

export function nodeKeyIn({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): string | undefined {
  const required = matchExpressions.filter(({ operator }) => operator === 'In' || operator === 'Exists');
  return [...Object.keys(matchLabels), ...required.map(({ key }) => key)].find(isCopiedFromNode);
}
