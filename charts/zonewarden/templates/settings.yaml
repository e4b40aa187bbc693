apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    logLevel: {{ .Values.logLevel }}
    tls: {{ omit .Values.tls "issuerRef" | toJson }}
    budgets: {{ pick .Values.budgets "enabled" "reservationSeconds" "turnSeconds" | toJson }}
    backoff: {{ pick .Values.backoff "enabled" "minDelaySeconds" "restartsPerNodePerMinute" "evictionsPerMinute" | toJson }}
