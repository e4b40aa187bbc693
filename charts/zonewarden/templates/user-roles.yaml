# Added to the built-in admin, edit and view roles. Status and the ledger are Zonewarden's alone to write,
# and ZonePolicies are for administrators.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonewarden-edit
  labels:
    {{- include "zonewarden.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [zonewarden.io]
    resources: {{ without (include "zonewarden.userResources" . | fromYamlArray) "zonepolicies" | toJson }}
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonewarden-view
  labels:
    {{- include "zonewarden.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [zonewarden.io]
    resources: {{ append (include "zonewarden.userResources" . | fromYamlArray) "zoneledgers" | toJson }}
    verbs: [get, list, watch]
