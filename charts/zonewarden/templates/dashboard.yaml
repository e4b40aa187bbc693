{{- if .Values.grafanaDashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "zonewarden.labelledMetadata" (list . "zonewarden-dashboard" .Values.grafanaDashboard.labels) | nindent 2 }}
data:
  zonewarden.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
