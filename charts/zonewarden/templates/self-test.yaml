{{- if not .Values.webhook.url }}
{{- $metadata := include "zonewarden.hookMetadata" (list . "zonewarden-test" "test" "-1") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
rules:
  - {apiGroups: [""], resources: [podtemplates], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: zonewarden-test}
subjects:
  - {kind: ServiceAccount, name: zonewarden-test, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: v1
kind: Pod
metadata:
  {{- /* Kept until the next test, since helm test --logs reads it afterwards. */}}
  {{- include "zonewarden.hookMetadata" (list . "zonewarden-test" "test" "0") | replace ",hook-succeeded" "" | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  serviceAccountName: zonewarden-test
  restartPolicy: Never
  {{- include "zonewarden.podBasics" . | nindent 2 }}
  containers:
    - name: test
      {{- include "zonewarden.containerBasics" . | nindent 6 }}
      args: [self-test, --namespace={{ .Release.Namespace }}]
{{- end }}
