import { customResourceDefinition } from '../../dist/kube/definition.js';
import { DEFINITIONS } from '../../dist/server/definitions.js';
import { code, table } from './markdown.mjs';

function typeOf(schema) {
  if (schema.enum) return schema.enum.map(code).join(', ');
  if (schema['x-kubernetes-int-or-string']) return 'integer or string';
  if (schema.additionalProperties) return 'map';
  return schema.items ? `list of ${typeOf(schema.items)}` : schema.type;
}

function rowsOf({ properties = {}, required = [] }, prefix) {
  return Object.entries(properties).flatMap(([name, field]) => {
    const path = `${prefix}.${name}`;
    const row = [
      code(path),
      typeOf(field),
      required.includes(name) ? 'required' : code(field.default),
      field.description,
    ];
    // These have Kubernetes' usual form.
    const isStandard = name === 'conditions' || field.properties?.matchLabels;
    return [row, ...(isStandard ? [] : rowsOf(field.items ?? field, field.items ? `${path}[]` : path))];
  });
}

export function apiPage() {
  const kinds = DEFINITIONS.flatMap((definition) => {
    const { description, properties } = customResourceDefinition(definition).spec.versions[0].schema.openAPIV3Schema;
    const rows = ['spec', 'status'].flatMap((part) => rowsOf(properties[part] ?? {}, part));
    return [`## ${definition.resource.kind}`, description, table(['Field', 'Type', 'Default', 'Meaning'], rows)];
  });
  return ['# API fields', 'Every kind is in `zonewarden.io/v1`. `kubectl explain` gives the same text.', ...kinds];
}
