{{- define "zonewarden.backoffRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
# Only an Event tells that a probe killed a container which then exited with 0.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
# Changes only a container's CPU and memory: not its image, nor the pod's labels.
- apiGroups: [""]
  resources: [pods/resize]
  verbs: [patch]
{{- if .Values.backoff.evictionsPerMinute }}
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
{{- end }}
- apiGroups: [zonewarden.io]
  resources: [backoffpolicies]
  verbs: [list, watch]
- apiGroups: [zonewarden.io]
  resources: [backoffpolicies/status]
  verbs: [update]
{{- end }}

{{- define "zonewarden.backoffWebhook" -}}
- name: backoff.zonewarden.io
  {{- include "zonewarden.advisory" (list . "/mutate/backoff" .Values.backoff) | nindent 2 }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
  {{- include "zonewarden.namespaceSelector" (list . .Values.backoff.namespaceSelector list) | nindent 2 }}
  {{- with .Values.backoff.objectSelector }}
  objectSelector:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  # A later webhook may add the label that a policy selects.
  reinvocationPolicy: IfNeeded
  sideEffects: None
{{- end }}
