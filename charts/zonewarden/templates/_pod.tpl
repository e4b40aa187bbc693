{{- define "zonewarden.port" -}}
{{ .Values.port | default (.Values.hostNetwork | ternary 10271 10250) | int }}
{{- end }}

{{- define "zonewarden.healthPort" -}}
{{ .Values.healthPort | default (.Values.hostNetwork | ternary 10272 8080) | int }}
{{- end }}

{{/* What the server's pods and the hooks' pods have in common. */}}
{{- define "zonewarden.podBasics" -}}
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
nodeSelector:
  {{- merge (deepCopy .Values.nodeSelector) (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- with .Values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
enableServiceLinks: false
{{- end }}

{{- define "zonewarden.containerBasics" -}}
{{- $image := .Values.image -}}
{{- $tag := $image.tag | default .Chart.AppVersion -}}
{{- if not (kindIs "string" $tag) }}{{ $tag = int64 $tag }}{{ end -}}
image: {{ $image.digest | empty | ternary (printf "%s:%v" $image.repository $tag) (printf "%s@%s" $image.repository $image.digest) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{/* Takes the root, a name, the hook and its weight. A hook's objects live only while it runs. */}}
{{- define "zonewarden.hookMetadata" -}}
name: {{ index . 1 }}
labels:
  {{- include "zonewarden.labels" (index . 0) | nindent 2 }}
annotations:
  helm.sh/hook: {{ index . 2 }}
  helm.sh/hook-weight: {{ index . 3 | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
