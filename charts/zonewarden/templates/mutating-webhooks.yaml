apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "zonewarden.clusterMetadata" . | nindent 2 }}
webhooks:
  {{- if .Values.backoff.enabled }}
  {{- include "zonewarden.backoffWebhook" . | nindent 2 }}
  {{- end }}
