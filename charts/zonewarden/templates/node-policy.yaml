# RBAC cannot limit a patch to some fields, and whoever can label or untaint a node can steer pods to it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "zonewarden.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes], scope: "*"}
  matchConditions:
    {{- include "zonewarden.isOurs" . | nindent 4 }}
  variables:
    - name: hints
      expression: >-
        ['cluster-autoscaler.kubernetes.io/scale-down-disabled', 'karpenter.sh/do-not-disrupt', 'zonewarden.io/autoscaler-hints']
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: >-
        object.?spec == oldObject.?spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences &&
        variables.before.all(key, key in variables.hints || key in variables.after) &&
        variables.after.all(key, key in variables.hints || (key in variables.before && variables.before[key] == variables.after[key]))
      reason: Forbidden
      message: Zonewarden may change nothing on a node but its autoscaler hints
    {{- if not (include "zonewarden.setsHints" .) }}
    - expression: variables.after.all(key, key in variables.before && variables.before[key] == variables.after[key])
      reason: Forbidden
      message: Autoscaler hints are switched off, so Zonewarden may only remove them
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "zonewarden.clusterMetadata" . | nindent 2 }}
spec:
  policyName: zonewarden
  validationActions: [Deny]
