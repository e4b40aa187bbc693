{{- if and .Values.networkPolicy.enabled (not .Values.webhook.url) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: zonewarden
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{protocol: TCP, port: {{ include "zonewarden.port" . }}}]
      {{- with .Values.networkPolicy.apiServer }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports: [{protocol: TCP, port: {{ include "zonewarden.healthPort" . }}}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    {{- with .Values.networkPolicy.apiServer }}
    - to:
        {{- toYaml . | nindent 8 }}
    {{- else }}
    # The API server's usual ports.
    - ports: [{protocol: TCP, port: 443}, {protocol: TCP, port: 6443}, {protocol: TCP, port: 8443}]
    {{- end }}
    {{- /* With --reuse-values from before checks, the value is absent. */}}
    {{- $checksTo := ternary .Values.networkPolicy.checksTo (list (dict "namespaceSelector" dict)) (hasKey .Values.networkPolicy "checksTo") }}
    {{- if and .Values.budgets.enabled $checksTo }}
    # Budgets' checks.
    - to:
        {{- toYaml $checksTo | nindent 8 }}
    {{- end }}
    # Some clusters give pods the API server's name rather than its address.
    - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
{{- end }}
