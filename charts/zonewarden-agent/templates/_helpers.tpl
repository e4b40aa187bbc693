{{- define "zonewarden-agent.labels" -}}
app.kubernetes.io/name: zonewarden-agent
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root and a namespace. A node has one agent, so names do not depend on the release's. */}}
{{- define "zonewarden-agent.metadata" -}}
name: zonewarden-agent
namespace: {{ index . 1 | quote }}
labels:
  {{- include "zonewarden-agent.labels" (index . 0) | nindent 2 }}
{{- end }}

{{/* Takes the root and whether this is the standby: the static pod that is there after a reboot. */}}
{{- define "zonewarden-agent.podSpec" -}}
{{- $root := index . 0 -}}
{{- $isStandby := index . 1 -}}
{{- $values := $root.Values -}}
{{- $backoff := $values.backoff | default dict -}}
{{- $image := $values.image -}}
{{- $tag := $image.tag | default $root.Chart.AppVersion -}}
{{- if not (kindIs "string" $tag) }}{{ $tag = int64 $tag }}{{ end -}}
# The pod network may itself need the API.
hostNetwork: true
enableServiceLinks: false
{{- with $values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
securityContext:
  # Root owns the kubelet's folder of manifests. No capability is needed.
  runAsUser: 0
  runAsGroup: 0
  seccompProfile: {type: RuntimeDefault}
  seLinuxOptions: {type: spc_t}
containers:
  - name: agent
    image: {{ $image.digest | empty | ternary (printf "%s:%v" $image.repository $tag) (printf "%s@%s" $image.repository $image.digest) | quote }}
    imagePullPolicy: {{ and $isStandby (eq $image.pullPolicy "Always") | ternary "IfNotPresent" $image.pullPolicy }}
    {{- /* The image's own command lets the heap grow to suit the server. */}}
    command: [node, --max-semi-space-size=4, /app/dist/cli/main.js]
    args:
      - agent
      - --namespaces={{ join "," $values.namespaces }}
      - --state-dir={{ $values.hostPaths.state }}
      - --manifests-dir=/host/manifests
      - --proc-dir=/host/proc
      - --activate-seconds={{ int64 $values.activateSeconds }}
      - --grace-seconds={{ int64 $values.graceSeconds }}
      - --max-age-seconds={{ int64 $values.maxAgeSeconds }}
      - --log-level={{ $values.logLevel }}
      - --pod-logs-dir=/host/pod-logs
      {{- if $backoff.enabled }}
      - --runtime-socket=/host/runtime/{{ base $backoff.runtimeSocket }}
      - --restarts-per-minute={{ int64 $backoff.restartsPerNodePerMinute }}
      - --min-delay-seconds={{ int64 $backoff.minDelaySeconds }}
      {{- end }}
      {{- if $isStandby }}
      - --standby-for={{ $root.Release.Namespace }}
      {{- else }}
      - --metrics-port={{ int64 ($values.metrics).port }}
      - --node=$(NODE_NAME)
      - --annotation-keys={{ join "," $values.annotationKeys }}
      - --standby-manifest=/standby/pod.json
      {{- with $values.apiServer }}
      - {{ print "--api-server=" . | quote }}
      {{- end }}
    env:
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      {{- end }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    terminationMessagePolicy: FallbackToLogsOnError
    resources: {{ toJson $values.resources }}
    volumeMounts:
      # At the host's own path, which the copies' manifests name.
      - {name: state, mountPath: {{ $values.hostPaths.state | quote }}}
      - {name: manifests, mountPath: /host/manifests}
      - {name: proc, mountPath: /host/proc, readOnly: true}
      - {name: pod-logs, mountPath: /host/pod-logs, readOnly: {{ not $backoff.enabled }}}
      {{- if $backoff.enabled }}
      - {name: runtime, mountPath: /host/runtime, readOnly: true}
      {{- end }}
      {{- if not $isStandby }}
      - {name: standby, mountPath: /standby, readOnly: true}
      {{- end }}
volumes:
  - {name: state, hostPath: {path: {{ $values.hostPaths.state | quote }}, type: DirectoryOrCreate}}
  - {name: manifests, hostPath: {path: {{ $values.hostPaths.manifests | quote }}, type: Directory}}
  - {name: proc, hostPath: {path: /proc, type: Directory}}
  # With no type, so that a wrong path cannot keep the standby from starting.
  - {name: pod-logs, hostPath: {path: {{ $values.hostPaths.podLogs | quote }}}}
  {{- if $backoff.enabled }}
  # The folder, since a runtime that restarts makes a new socket.
  - {name: runtime, hostPath: {path: {{ dir $backoff.runtimeSocket | quote }}}}
  {{- end }}
  {{- if not $isStandby }}
  - name: standby
    downwardAPI:
      items:
        - {path: pod.json, fieldRef: {fieldPath: "metadata.annotations['zonewarden.io/standby']"}}
  {{- end }}
{{- end }}

{{/* The agent reads this from an annotation of its own pod, so the two always come from the same release. */}}
{{- define "zonewarden-agent.standby" -}}
apiVersion: v1
kind: Pod
metadata:
  name: zonewarden-agent-standby
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: zonewarden-agent
    app.kubernetes.io/component: standby
spec:
  automountServiceAccountToken: false
  tolerations: [{operator: Exists}]
  {{- include "zonewarden-agent.podSpec" (list . true) | nindent 2 }}
{{- end }}
