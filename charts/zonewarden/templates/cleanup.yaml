{{- if and .Values.cleanup.enabled (not .Values.webhook.url) }}
{{- /* A Job's spec cannot be changed by a later apply, so its name follows its spec. */}}
{{- $spec := print .Chart.Version (include "zonewarden.podBasics" .) (include "zonewarden.containerBasics" .) }}
{{- $suffix := sha256sum $spec | trunc 8 }}
{{- $uninstall := printf "zonewarden-cleanup-%s" $suffix }}
{{- /* `helm template | kubectl apply` creates hooks at install. --hook-job makes this one do nothing then. */}}
{{- $jobs := list (dict "name" $uninstall "hook" "pre-delete" "args" (list "cleanup" "--webhooks" (printf "--hook-job=%s/%s" .Release.Namespace $uninstall))) }}
{{- $hooks := "pre-delete" }}
{{- if not (include "zonewarden.setsHints" .) }}
{{- /* Switching hints off takes away the server's right to lift the last ones. */}}
{{- $jobs = append $jobs (dict "name" (printf "zonewarden-lift-hints-%s" $suffix) "hook" "post-upgrade,post-rollback" "args" (list "cleanup" "--keep-drains")) }}
{{- $hooks = "pre-delete,post-upgrade,post-rollback" }}
{{- end }}
{{- $metadata := include "zonewarden.hookMetadata" (list . "zonewarden-cleanup" $hooks "-1") }}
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
    resourceNames: [{{ $uninstall }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [list, patch]
  {{- if include "zonewarden.budgetsHave" (list . "backstops") }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
  {{- end }}
  {{- if include "zonewarden.budgetsHave" (list . "replaceFirst") }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [list]
  {{- end }}
  - apiGroups: [zonewarden.io]
    resources: {{ include "zonewarden.userResources" . | fromYamlArray | toJson }}
    verbs: [list]
  {{- if .Values.budgets.enabled }}
  - apiGroups: [zonewarden.io]
    resources: [zonedisruptionbudgets/status]
    verbs: [update]
  # To leave a budget of one over each budget's pods.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list{{ if include "zonewarden.budgetsHave" (list . "backstops") }}, create, delete{{ end }}]
  - apiGroups: ["", apps, zonewarden.io]
    resources: [pods, statefulsets, deployments, replicasets, zoneledgers]
    verbs: [list]
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [core.strimzi.io]
    resources: [strimzipodsets]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: zonewarden-cleanup}
subjects:
  - {kind: ServiceAccount, name: zonewarden-cleanup, namespace: {{ .Release.Namespace | quote }}}
{{- range $jobs }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "zonewarden.hookMetadata" (list $ .name .hook "0") | nindent 2 }}
  namespace: {{ $.Release.Namespace | quote }}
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
      {{- include "zonewarden.podBasics" $ | nindent 6 }}
      containers:
        - name: cleanup
          {{- include "zonewarden.containerBasics" $ | nindent 10 }}
          args: {{ toJson .args }}
{{- end }}
{{- end }}
