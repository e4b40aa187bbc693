{{- if not (or .Values.priorityClassName .Values.webhook.url) }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "zonewarden.clusterMetadata" . | nindent 2 }}
# The highest below the system classes.
value: 1000000000
description: Zonewarden stands in the path of every drain.
{{- end }}
