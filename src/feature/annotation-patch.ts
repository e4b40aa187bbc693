export interface PatchOperation {
  op: 'add' | 'remove';
  path: string;
  value?: unknown;
}

/** The smallest JSON patch that gives an object these annotations. It is empty if they are all there. */
export function annotationPatch(
  existing: Readonly<Record<string, string>> | null | undefined,
  wanted: Readonly<Record<string, string>>,
): PatchOperation[] {
  const changes = Object.entries(wanted).filter(([key, value]) => existing?.[key] !== value);
  if (changes.length === 0) return [];
  if (!existing) return [{ op: 'add', path: '/metadata/annotations', value: wanted }];
  return changes.map(([key, value]) => ({
    op: 'add',
    path: `/metadata/annotations/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`,
    value,
  }));
}
