{{- /* Rendered even while the rights are dropped, so that no upgrade has the rights without it. */}}
{{- range $name := list "zonewarden-pods" "zonewarden-namespaces" "zonewarden-backstops" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "zonewarden.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConditions:
    {{- include "zonewarden.isOurs" $ | nindent 4 }}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
  {{- if eq $name "zonewarden-pods" }}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods], scope: "*"}
  variables:
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
    - name: ours
      expression: "['zonewarden.io/released', 'zonewarden.io/eviction-asked', 'zonewarden.io/replacing', 'pod-template-hash']"
    - name: notes
      expression: "[oldObject.metadata.?annotations.orValue({}), object.metadata.?annotations.orValue({})]"
    - name: ourNotes
      expression: "['zonewarden.io/eviction-asked-at', 'zonewarden.io/replacement', 'zonewarden.io/replacement-stuck']"
  validations:
    # The hash may only leave with the mark of a replacement, and come back as it was.
    - expression: >-
        variables.before[?'pod-template-hash'] == variables.after[?'pod-template-hash'] ||
        ('pod-template-hash' in variables.after
          ? 'zonewarden.io/replacing' in variables.before &&
            object.metadata.?generateName.orValue('').endsWith('-' + variables.after['pod-template-hash'] + '-')
          : 'zonewarden.io/replacing' in variables.after)
      reason: Forbidden
      message: Zonewarden may change pod-template-hash only to replace a pod first
    # Whoever can patch a pod can change its image.
    - expression: >-
        object.spec == oldObject.spec &&
        variables.notes.all(side, side.all(key, key in variables.ourNotes || variables.notes[0][?key] == variables.notes[1][?key])) &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences &&
        variables.before.all(key, key in variables.ours || key in variables.after) &&
        variables.after.all(key, key in variables.ours || (key in variables.before && variables.before[key] == variables.after[key]))
      reason: Forbidden
      message: Zonewarden may change nothing on a pod but the label zonewarden.io/released, and those that replace it first
  {{- else if eq $name "zonewarden-namespaces" }}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces], scope: "*"}
  variables:
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
  validations:
    # A namespace's labels decide its Pod Security level, and which policies govern it.
    - expression: >-
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences &&
        variables.before.all(key, key == 'zonewarden.io/guarded' || key in variables.after) &&
        variables.after.all(key, key == 'zonewarden.io/guarded' || (key in variables.before && variables.before[key] == variables.after[key]))
      reason: Forbidden
      message: Zonewarden may change nothing on a namespace but the label zonewarden.io/guarded
  {{- else }}
      - apiGroups: [policy]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [poddisruptionbudgets, poddisruptionbudgets/status]
        scope: "*"
  validations:
    - expression: >-
        [dyn(object), dyn(oldObject)].all(budget, budget == null || (
          budget.metadata.name.startsWith('zonewarden-backstop-') &&
          budget.metadata.?labels[?'zonewarden.io/backstop'].orValue('') == 'true'))
      reason: Forbidden
      message: Zonewarden may write no PodDisruptionBudget but its own backstops
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "zonewarden.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
