{{- if not .Values.webhook.url }}
apiVersion: v1
kind: Service
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "zonewarden.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, protocol: TCP, port: 443, targetPort: webhook}
    - {name: metrics, protocol: TCP, port: 8080, targetPort: health}
{{- end }}
