apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    logLevel: {{ .Values.logLevel }}
    tls: {{ omit .Values.tls "issuerRef" | toJson }}
    {{- $budgets := pick .Values.budgets "enabled" "reservationSeconds" "turnSeconds" "passTaints" }}
    {{- /* Left out while unused, so that a replica of an earlier release can still start during an upgrade. */}}
    {{- if or (.Values.checks).objects (.Values.checks).prometheus }}{{ $_ := set $budgets "checks" .Values.checks }}{{ end }}
    {{- if eq (toString .Values.budgets.backstops) "false" }}{{ $_ := set $budgets "backstops" false }}{{ end }}
    {{- if eq (toString .Values.budgets.replaceFirst) "false" }}{{ $_ := set $budgets "replaceFirst" false }}{{ end }}
    budgets: {{ toJson $budgets }}
    {{- $hints := deepCopy .Values.autoscalerHints }}
    {{- if $hints.turns }}{{ $_ := unset $hints "turns" }}{{ end }}
    {{- if eq (int $hints.turnSeconds) 900 }}{{ $_ := unset $hints "turnSeconds" }}{{ end }}
    autoscalerHints: {{ toJson $hints }}
    surge:
      enabled: {{ .Values.surge.enabled }}
      autoscaling: {{ .Values.surge.autoscaling }}
      {{- /* YAML reads a bare off as false. */}}
      mode: {{ .Values.surge.mode | default "off" | quote }}
      {{- $rules := dict }}
      {{- range $id, $mode := .Values.surge.rules }}{{ $_ := set $rules $id ($mode | default "off") }}{{ end }}
      rules: {{ toJson $rules }}
    rollouts: {{ pick .Values.rollouts "enabled" | toJson }}
    checkpoint: {{ pick .Values.checkpoint "enabled" "namespaces" "selectors" "annotationKeys" | toJson }}
    backoff: {{ pick .Values.backoff "enabled" "minDelaySeconds" "restartsPerNodePerMinute" "evictionsPerMinute" | toJson }}
