apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "zonewarden.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- if not .Values.webhook.url }}
  # For helm test, whose dry run of a labelled PodTemplate is refused only if the API server can reach us.
  - name: self-test.zonewarden.io
    {{- include "zonewarden.advisory" (list . "/validate/self-test" (dict "failurePolicy" "Ignore" "timeoutSeconds" 5)) | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [podtemplates], scope: Namespaced}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    objectSelector:
      matchLabels: {zonewarden.io/self-test: "true"}
    sideEffects: None
  {{- end }}
  {{- if .Values.budgets.enabled }}
  {{- /* Exactly one is called. The user's label outranks ours, and works while Zonewarden is down. */}}
  {{- $closed := dict "key" "zonewarden.io/fail-closed" "operator" "In" "values" (list "true") }}
  {{- $open := dict "key" "zonewarden.io/fail-closed" "operator" "In" "values" (list "false") }}
  {{- $unsaid := dict "key" "zonewarden.io/fail-closed" "operator" "NotIn" "values" (list "true" "false") }}
  {{- $guarded := dict "key" "zonewarden.io/guarded" "operator" "In" "values" (list "true") }}
  {{- $unguarded := dict "key" "zonewarden.io/guarded" "operator" "NotIn" "values" (list "true") }}
  {{- range $name, $labels := dict "evictions" (list $unsaid $unguarded) "fail-closed.evictions" (list $closed) "guarded.evictions" (list $unsaid $guarded) "opted-out.evictions" (list $open) }}
  - name: {{ $name }}.zonewarden.io
    {{- include "zonewarden.client" (list $ "/validate/eviction") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction], scope: Namespaced}
    {{- include "zonewarden.namespaceSelector" (list $ $.Values.budgets.namespaceSelector $labels) | nindent 4 }}
    failurePolicy: {{ or (has $closed $labels) (has $guarded $labels) | ternary "Fail" $.Values.budgets.failurePolicy }}
    sideEffects: NoneOnDryRun
    timeoutSeconds: {{ $.Values.budgets.timeoutSeconds }}
  {{- end }}
  {{- end }}
  {{- if include "zonewarden.budgetsHave" (list . "guardDeletes") }}
  - name: deletes.zonewarden.io
    {{- include "zonewarden.advisory" (list . "/validate/delete" (dict "failurePolicy" "Ignore" "timeoutSeconds" 5)) | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods], scope: Namespaced}
    {{- include "zonewarden.namespaceSelector" (list . .Values.budgets.namespaceSelector list) | nindent 4 }}
    matchConditions:
      # A refused scheduler spins, and a refused taint manager gives up for good.
      - name: not-kubernetes
        expression: >-
          !('system:nodes' in request.userInfo.?groups.orValue([])) &&
          !request.userInfo.username.startsWith('system:serviceaccount:kube-system:') &&
          (!request.userInfo.username.startsWith('system:') ||
            request.userInfo.username.startsWith('system:serviceaccount:') ||
            request.userInfo.username == 'system:admin')
      - name: ready
        expression: >-
          !has(oldObject.metadata.deletionTimestamp) &&
          oldObject.?status.?conditions.orValue([]).exists(condition, condition.type == 'Ready' && condition.status == 'True')
    sideEffects: NoneOnDryRun
  {{- end }}
  {{- if and .Values.budgets.enabled .Values.checkpoint.enabled .Values.checkpoint.namespaces }}
  # Refuses nothing. It warns whoever evicts the last pod of a marked workload.
  - name: last-pod.checkpoint.zonewarden.io
    {{- include "zonewarden.advisory" (list . "/validate/last-pod" (dict "failurePolicy" "Ignore" "timeoutSeconds" 3)) | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction], scope: Namespaced}
    {{- include "zonewarden.namespaceSelector" (list . (dict) (list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .Values.checkpoint.namespaces))) | nindent 4 }}
    sideEffects: None
  {{- end }}
  {{- if .Values.surge.enabled }}
  - name: surge.zonewarden.io
    {{- include "zonewarden.advisory" (list . "/validate/surge" .Values.surge) | nindent 4 }}
    {{- include "zonewarden.namespaceSelector" (list . .Values.surge.namespaceSelector list) | nindent 4 }}
    {{- include "zonewarden.surgeRules" . | nindent 4 }}
  {{- end }}
  {{- if .Values.rollouts.enabled }}
  # Refuses nothing. It withdraws a ZoneRollout's Complete before the change that outdates it is stored.
  - name: template-changes.zonewarden.io
    {{- include "zonewarden.advisory" (list . "/validate/template-change" .Values.rollouts) | nindent 4 }}
    rules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [statefulsets], scope: Namespaced}
    {{- include "zonewarden.namespaceSelector" (list . .Values.rollouts.namespaceSelector list) | nindent 4 }}
    objectSelector: {{ toJson .Values.rollouts.objectSelector }}
    matchConditions:
      - name: on-delete-template-changed
        expression: object.spec.updateStrategy.type == 'OnDelete' && object.spec.template != oldObject.spec.template
    sideEffects: NoneOnDryRun
  {{- end }}
