// Whose plain deletes a budget judges.
import { Type, type Static } from 'typebox';

export const SubjectsSchema = Type.Array(
  Type.Object(
    {
      kind: Type.Enum(['User', 'Group', 'ServiceAccount'], { type: 'string', description: 'What the name is of.' }),
      name: Type.String({ minLength: 1, maxLength: 1024, description: 'Its exact name.' }),
      namespace: Type.Optional(
        Type.String({ maxLength: 63, description: "A ServiceAccount's namespace. The default is the budget's." }),
      ),
      apiGroup: Type.Optional(
        Type.String({ maxLength: 253, description: "Ignored, so that a RoleBinding's subject can be copied." }),
      ),
    },
    {
      'x-kubernetes-validations': [
        {
          rule: "self.kind != 'ServiceAccount' || !self.name.contains(':')",
          message: 'a ServiceAccount takes its own name, with its namespace in namespace',
        },
      ],
    },
  ),
  {
    maxItems: 32,
    description:
      'Subjects, as in a RoleBinding, whose plain DELETE of a Ready pod is judged like an eviction. ' +
      "Kubernetes' own components are never refused.",
  },
);

export interface User {
  username?: string;
  groups?: readonly string[];
}

export function isListed(user: User, subjects: Static<typeof SubjectsSchema> = [], ownNamespace: string): boolean {
  return subjects.some(({ kind, name, namespace }) =>
    kind === 'Group'
      ? user.groups?.includes(name)
      : user.username === (kind === 'User' ? name : `system:serviceaccount:${namespace || ownNamespace}:${name}`),
  );
}

/** The chart's matchConditions say the same, and hold while we are down. Some distributions call their admin system:admin. */
export function isKubernetes({ username = '', groups = [] }: User): boolean {
  return (
    groups.includes('system:nodes') ||
    username.startsWith('system:serviceaccount:kube-system:') ||
    (username.startsWith('system:') && !username.startsWith('system:serviceaccount:') && username !== 'system:admin')
  );
}
