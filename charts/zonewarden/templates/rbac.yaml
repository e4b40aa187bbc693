apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "zonewarden.clusterMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # To keep caBundle patched.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [zonewarden]
    verbs: [list, watch, patch]
  {{- if .Values.budgets.enabled }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [statefulsets, deployments, replicasets]
    verbs: [get, list, watch]
  # How many pods any other owner wants.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [zonewarden.io]
    resources: [zonedisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [zonewarden.io]
    resources: [zonedisruptionbudgets/status]
    verbs: [update]
  - apiGroups: [zonewarden.io]
    resources: [zoneledgers]
    verbs: [get, list, watch, create, update]
  {{- end }}
  {{- if .Values.backoff.enabled }}
  {{- include "zonewarden.backoffRules" . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "zonewarden.clusterMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: zonewarden}
subjects:
  - {kind: ServiceAccount, name: zonewarden, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
# `create` with resourceNames allows no POST, only a server-side apply of that one name.
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [zonewarden]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .Values.tls.secretName | quote }}]
    verbs: [list, watch{{ if eq .Values.tls.mode "selfManaged" }}, create, patch{{ end }}]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [zonewarden]
    verbs: [get, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: zonewarden}
subjects:
  - {kind: ServiceAccount, name: zonewarden, namespace: {{ .Release.Namespace | quote }}}
