{{- if (.Values.metrics).prometheusOperator }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "zonewarden-agent.metadata" (list . .Release.Namespace) | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: zonewarden-agent, app.kubernetes.io/component: agent}
  podMetricsEndpoints:
    # The pod declares no port, so that one that is taken cannot keep it off the node.
    - relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_ip], targetLabel: __address__, regex: "([^:]+)", replacement: "$1:{{ int64 .Values.metrics.port }}"}
        - {sourceLabels: [__meta_kubernetes_pod_ip], targetLabel: __address__, regex: "(.*:.*)", replacement: "[$1]:{{ int64 .Values.metrics.port }}"}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "zonewarden-agent.metadata" (list . .Release.Namespace) | nindent 2 }}
spec:
  groups:
    - name: zonewarden-agent
      rules:
        - alert: ZonewardenPodUnprotected
          expr: zonewarden_checkpoint_unprotected_pods > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A marked pod on {{ "{{ $labels.node }}" }} has no checkpoint. Its Events say why.
        - alert: ZonewardenCopyServing
          expr: zonewarden_checkpoint_active_copies > 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: A static copy still stands in for a pod on {{ "{{ $labels.node }}" }}. Mend or roll back its replacement.
{{- end }}
