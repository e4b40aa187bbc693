apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "zonewarden-agent.metadata" (list . .Release.Namespace) | nindent 2 }}
{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "zonewarden-agent.metadata" (list $ .) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [get]}
  # Whether a pod that has gone is still wanted.
  - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets, replicasets], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "zonewarden-agent.metadata" (list $ .) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: zonewarden-agent}
subjects:
  - {kind: ServiceAccount, name: zonewarden-agent, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
# It has no rights. A node keeps a token of it, and knows of an uninstall when the API turns that down.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $witness := include "zonewarden-agent.metadata" (list . .Release.Namespace) | fromYaml | merge (dict "name" "zonewarden-agent-witness") | toYaml }}
  {{- $witness | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $witness | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [zonewarden-agent-witness], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $witness | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: zonewarden-agent-witness}
subjects:
  - {kind: ServiceAccount, name: zonewarden-agent, namespace: {{ .Release.Namespace | quote }}}
