{{- $state := printf "%s/" (clean .Values.hostPaths.state) }}
{{- if hasPrefix (printf "%s/" (clean .Values.hostPaths.manifests)) $state }}
{{- fail "hostPaths.state must lie outside hostPaths.manifests, where the kubelet reads every file as a pod" }}
{{- end }}
{{- $selector := dict "app.kubernetes.io/name" "zonewarden-agent" "app.kubernetes.io/component" "agent" }}
{{- $standby := dict "zonewarden.io/standby" (include "zonewarden-agent.standby" . | fromYaml | toJson) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "zonewarden-agent.metadata" (list . .Release.Namespace) | nindent 2 }}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{ merge (dict) $selector .Values.podLabels | toJson }}
      annotations:
        {{- merge $standby .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: zonewarden-agent
      # A stopping agent takes up to 20 s to tell an uninstall from a restart.
      terminationGracePeriodSeconds: 30
      nodeSelector: {{ merge (deepCopy .Values.nodeSelector) (dict "kubernetes.io/os" "linux") | toJson }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- include "zonewarden-agent.podSpec" (list . false) | nindent 6 }}
