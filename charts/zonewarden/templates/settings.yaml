apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    logLevel: {{ .Values.logLevel }}
    budgets: {{ pick .Values.budgets "enabled" "reservationSeconds" "turnSeconds" | toJson }}
