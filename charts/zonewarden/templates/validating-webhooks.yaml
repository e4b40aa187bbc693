apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "zonewarden.clusterMetadata" . | nindent 2 }}
webhooks:
  {{- if .Values.budgets.enabled }}
  {{- /* Two entries whose selectors are complements, so that exactly one is called. */}}
  {{- range $name, $operator := dict "evictions" "NotIn" "fail-closed.evictions" "In" }}
  - name: {{ $name }}.zonewarden.io
    {{- include "zonewarden.client" (list $ "/validate/eviction") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction], scope: Namespaced}
    {{- $labelled := dict "key" "zonewarden.io/fail-closed" "operator" $operator "values" (list "true") }}
    {{- include "zonewarden.namespaceSelector" (list $ $.Values.budgets.namespaceSelector (list $labelled)) | nindent 4 }}
    failurePolicy: {{ eq $operator "In" | ternary "Fail" $.Values.budgets.failurePolicy }}
    sideEffects: NoneOnDryRun
    timeoutSeconds: {{ $.Values.budgets.timeoutSeconds }}
  {{- end }}
  {{- end }}
