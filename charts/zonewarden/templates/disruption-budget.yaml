{{- if and .Values.podDisruptionBudget.enabled (not .Values.webhook.url) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "zonewarden.selectorLabels" . | nindent 6 }}
{{- end }}
