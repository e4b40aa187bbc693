apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "zonewarden.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- if .Values.checkpoint.enabled }}
  {{- include "zonewarden.checkpointWebhooks" . | nindent 2 }}
  {{- end }}
  {{- if .Values.backoff.enabled }}
  {{- include "zonewarden.backoffWebhook" . | nindent 2 }}
  {{- end }}
