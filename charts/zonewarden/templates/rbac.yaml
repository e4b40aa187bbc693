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
    resources: [validatingwebhookconfigurations]
    resourceNames: [zonewarden]
    verbs: [list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [zonewarden]
    verbs: [list, watch{{ if or .Values.backoff.enabled .Values.checkpoint.enabled .Values.surge.enabled }}, patch{{ end }}]
  {{- /* Where no hook can lift the last hints, the server keeps a right that is confined to that. */}}
  {{- if or (include "zonewarden.setsHints" .) .Values.webhook.url (not .Values.cleanup.enabled) }}
  # A ValidatingAdmissionPolicy confines this to the autoscalers' annotations.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
  {{- if or .Values.budgets.enabled .Values.rollouts.enabled }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [statefulsets, deployments, replicasets]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  {{- end }}
  {{- if .Values.budgets.enabled }}
  # A ValidatingAdmissionPolicy confines this to the label that makes a namespace fail closed.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [patch]
  # How many pods any other owner wants.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [core.strimzi.io]
    resources: [strimzipodsets]
    verbs: [get]
  {{- range (.Values.checks).objects }}
  - apiGroups: [{{ .apiGroup | quote }}]
    resources: [{{ .resource | quote }}]
    verbs: [get]
  {{- end }}
  - apiGroups: [zonewarden.io]
    resources: [zonedisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [zonewarden.io]
    resources: [zonepolicies]
    verbs: [get, list, watch]
  - apiGroups: [zonewarden.io]
    resources: [zonedisruptionbudgets/status, zonepolicies/status]
    verbs: [update]
  - apiGroups: [zonewarden.io]
    resources: [zoneledgers]
    verbs: [get, list, watch, create, update]
  {{- end }}
  {{- if include "zonewarden.budgetsHave" (list . "backstops") }}
  # ValidatingAdmissionPolicies confine these to one label, and to our own backstops.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets/status]
    verbs: [patch]
  {{- end }}
  {{- if include "zonewarden.budgetsHave" (list . "replaceFirst") }}
  # A ValidatingAdmissionPolicy confines this to letting a pod out of its ReplicaSet, and back in.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  # Whether one would lose that pod.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  # For such a pod whose Deployment is deleted.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- end }}
  {{- if .Values.surge.enabled }}
  # Which nodes a surge pod could go to.
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims, persistentvolumes, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers]
    verbs: [list, watch]
  # For a claim that comes after its Deployment.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  {{- end }}
  {{- if .Values.rollouts.enabled }}
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [zonewarden.io]
    resources: [zonerollouts]
    verbs: [list, watch]
  - apiGroups: [zonewarden.io]
    resources: [zonerollouts/status]
    verbs: [update]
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
  {{- range (.Values.checks).prometheus }}
  {{- if and .secretName $.Values.budgets.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .secretName | quote }}]
    verbs: [get]
  {{- end }}
  {{- end }}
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
