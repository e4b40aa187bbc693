{{- define "zonewarden.selectorLabels" -}}
app.kubernetes.io/name: zonewarden
app.kubernetes.io/component: server
{{- end }}

{{- define "zonewarden.labels" -}}
app.kubernetes.io/name: zonewarden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A cluster has one installation, as it has one set of CRDs, so names do not depend on the release's. */}}
{{- define "zonewarden.clusterMetadata" -}}
name: zonewarden
labels:
  {{- include "zonewarden.labels" . | nindent 2 }}
{{- end }}

{{- define "zonewarden.metadata" -}}
{{ include "zonewarden.clusterMetadata" . }}
namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* Takes the root and a path. No caBundle is rendered: the server patches it in, and so it survives upgrades. */}}
{{- define "zonewarden.client" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
clientConfig:
  {{- if $root.Values.webhook.url }}
  url: {{ printf "%s%s" (trimSuffix "/" $root.Values.webhook.url) (index . 1) | quote }}
  {{- else }}
  service:
    name: zonewarden
    namespace: {{ $root.Release.Namespace | quote }}
    path: {{ index . 1 }}
    port: 443
  {{- end }}
{{- end }}

{{/*
Takes the root, the user's selector and a list of further requirements.
Our own namespace is always left out, so that our pods can be replaced while we are down.
*/}}
{{- define "zonewarden.namespaceSelector" -}}
{{- $selector := index . 1 -}}
{{- $notOurs := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list (index . 0).Release.Namespace) -}}
namespaceSelector:
  {{- with $selector.matchLabels }}
  matchLabels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  matchExpressions:
    {{- concat (list $notOurs) (index . 2) ($selector.matchExpressions | default list) | toYaml | nindent 4 }}
{{- end }}

{{/* Takes the root, a path and a feature's values: all of a webhook entry but its name, rules and selectors. */}}
{{- define "zonewarden.advisory" -}}
{{ include "zonewarden.client" . }}
failurePolicy: {{ (index . 2).failurePolicy }}
timeoutSeconds: {{ (index . 2).timeoutSeconds }}
{{- end }}

{{/* The custom resources that users write: every CRD but the ledger. */}}
{{- define "zonewarden.userResources" -}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $plural := base $path | trimSuffix ".yaml" }}
{{- if ne $plural "zoneledgers" }}
- {{ $plural }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the root, a name and more labels. */}}
{{- define "zonewarden.labelledMetadata" -}}
name: {{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  {{- merge (dict) (index . 2) (include "zonewarden.labels" (index . 0) | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{- define "zonewarden.setsHints" -}}
{{ and .Values.budgets.enabled .Values.autoscalerHints.enabled | ternary "true" "" }}
{{- end }}

{{/* Takes the root and a switch under budgets. One that --reuse-values leaves unset is on. */}}
{{- define "zonewarden.budgetsHave" -}}
{{- $budgets := (index . 0).Values.budgets -}}
{{ and $budgets.enabled (ne (toString (get $budgets (index . 1))) "false") | ternary "true" "" }}
{{- end }}

{{- define "zonewarden.isOurs" -}}
- name: is-zonewarden
  expression: >-
    request.userInfo.username in [
      'system:serviceaccount:{{ .Release.Namespace }}:zonewarden',
      'system:serviceaccount:{{ .Release.Namespace }}:zonewarden-cleanup'
    ]
{{- end }}

{{- define "zonewarden.webhookMetadata" -}}
{{ include "zonewarden.clusterMetadata" . }}
annotations:
  {{- /* AKS would otherwise rewrite every namespaceSelector, and Helm 4 would then refuse to upgrade. */}}
  {{- merge (dict) (.Values.webhook.annotations | default dict) (dict "admissions.enforcer/disabled" "true") | toYaml | nindent 2 }}
{{- end }}

{{- define "zonewarden.surgeRules" -}}
rules:
  - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, daemonsets], scope: Namespaced}
  {{- if .Values.surge.argoRollouts }}
  - {apiGroups: [argoproj.io], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [rollouts], scope: Namespaced}
  {{- end }}
objectSelector: {{ toJson .Values.surge.objectSelector }}
# A warning also becomes an Event.
sideEffects: NoneOnDryRun
{{- end }}
