{{- if not .Values.webhook.url }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount | int }}
  strategy:
    type: RollingUpdate
    {{- if .Values.hostNetwork }}
    # A surge pod could wait for ever for the old pod's host port.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "zonewarden.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "zonewarden.selectorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: zonewarden
      priorityClassName: {{ .Values.priorityClassName | default "zonewarden" | quote }}
      # Five seconds for callers to move on, and thirty for the slowest answer.
      terminationGracePeriodSeconds: 40
      {{- include "zonewarden.podBasics" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "zonewarden.selectorLabels" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: zonewarden
          {{- include "zonewarden.containerBasics" . | nindent 10 }}
          args:
            - serve
            - --namespace={{ .Release.Namespace }}
            - --port={{ include "zonewarden.port" . }}
            - --health-port={{ include "zonewarden.healthPort" . }}
          ports:
            - {name: webhook, protocol: TCP, containerPort: {{ include "zonewarden.port" . }}}
            - {name: health, protocol: TCP, containerPort: {{ include "zonewarden.healthPort" . }}}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
{{- end }}
