apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "zonewarden.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- if .Values.checkpoint.enabled }}
  {{- include "zonewarden.checkpointWebhooks" . | nindent 2 }}
  {{- end }}
  {{- if .Values.backoff.enabled }}
  {{- include "zonewarden.backoffWebhook" . | nindent 2 }}
  {{- end }}
  {{- if .Values.surge.enabled }}
  {{- /* Called only where something may be repaired, so that other updates pay for no second call. */}}
  {{- $where := dict "key" "zonewarden.io/surge" "operator" "In" "values" (list "repair") }}
  {{- if has "repair" (append (values .Values.surge.rules) .Values.surge.mode) }}
  {{- $where = dict "key" "zonewarden.io/surge" "operator" "NotIn" "values" (list "enforce" "warn" "off") }}
  {{- end }}
  - name: repair.surge.zonewarden.io
    {{- include "zonewarden.advisory" (list . "/mutate/surge" (dict "failurePolicy" "Ignore" "timeoutSeconds" .Values.surge.timeoutSeconds)) | nindent 4 }}
    {{- include "zonewarden.namespaceSelector" (list . .Values.surge.namespaceSelector (list $where)) | nindent 4 }}
    {{- include "zonewarden.surgeRules" . | nindent 4 }}
    reinvocationPolicy: IfNeeded
  {{- end }}
