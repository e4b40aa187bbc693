{{/* An entry takes one selector, so there is one for each. The server checks all of this again. */}}
{{- define "zonewarden.checkpointWebhooks" -}}
{{- $values := .Values.checkpoint -}}
{{- if and $values.namespaces $values.annotationKeys }}
{{- $listed := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" $values.namespaces }}
{{- range $index, $selector := $values.selectors }}
- name: selector-{{ $index }}.checkpoint.zonewarden.io
  {{- include "zonewarden.advisory" (list $ "/mutate/checkpoint" $values) | nindent 2 }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
  {{- include "zonewarden.namespaceSelector" (list $ (dict) (list $listed)) | nindent 2 }}
  objectSelector: {{ toJson $selector }}
  matchConditions:
    - name: not-a-mirror-pod
      expression: "!has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)"
  sideEffects: None
{{- end }}
{{- end }}
{{- end }}
