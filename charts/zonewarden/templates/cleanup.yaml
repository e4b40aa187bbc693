{{- if and .Values.cleanup.enabled (not .Values.webhook.url) }}
{{- $metadata := include "zonewarden.hookMetadata" (list . "zonewarden-cleanup" "pre-delete" "-1") }}
{{- /*
`helm template | kubectl apply` creates hooks at install. The Job then does nothing, because Helm did not create it.
Its name follows its spec, which cannot be changed by a later apply.
*/}}
{{- $spec := print .Chart.Version (include "zonewarden.podBasics" .) (include "zonewarden.containerBasics" .) }}
{{- $job := printf "zonewarden-cleanup-%s" (sha256sum $spec | trunc 8) }}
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
  - apiGroups: [batch]
    resources: [jobs]
    resourceNames: [{{ $job }}]
    verbs: [get]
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
  {{- include "zonewarden.hookMetadata" (list . $job "pre-delete" "0") | nindent 2 }}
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
          args: [cleanup, --webhooks, "--hook-job={{ .Release.Namespace }}/{{ $job }}"]
{{- end }}
