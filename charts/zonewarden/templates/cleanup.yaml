{{- if and .Values.cleanup.enabled (not .Values.webhook.url) }}
{{- $metadata := include "zonewarden.hookMetadata" (list . "zonewarden-cleanup" "pre-delete" "-1") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [zonewarden]
    verbs: [delete]
  - apiGroups: [zonewarden.io]
    resources: {{ include "zonewarden.userResources" . | fromYamlArray | toJson }}
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: zonewarden-cleanup}
subjects:
  - {kind: ServiceAccount, name: zonewarden-cleanup, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "zonewarden.hookMetadata" (list . "zonewarden-cleanup" "pre-delete" "0") | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels:
        app.kubernetes.io/name: zonewarden
        app.kubernetes.io/component: cleanup
    spec:
      serviceAccountName: zonewarden-cleanup
      restartPolicy: Never
      {{- include "zonewarden.podBasics" . | nindent 6 }}
      containers:
        - name: cleanup
          {{- include "zonewarden.containerBasics" . | nindent 10 }}
          args: [cleanup, --webhooks]
{{- end }}
