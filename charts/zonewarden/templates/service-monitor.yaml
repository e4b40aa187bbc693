{{- if and .Values.serviceMonitor.enabled (not .Values.webhook.url) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "zonewarden.labelledMetadata" (list . "zonewarden" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: zonewarden
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # A metric's namespace label is the budget's, not ours.
      honorLabels: true
{{- end }}
