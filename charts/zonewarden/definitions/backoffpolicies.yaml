# Written by `npm run generate` from the schemas in src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backoffpolicies.zonewarden.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: zonewarden.io
  scope: Namespaced
  names:
    kind: BackoffPolicy
    listKind: BackoffPolicyList
    plural: backoffpolicies
    singular: backoffpolicy
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Initial
          type: number
          jsonPath: .spec.initialSeconds
        - name: Max
          type: number
          jsonPath: .spec.maxSeconds
        - name: Pods
          type: integer
          jsonPath: .status.pods
        - name: Blocked
          type: integer
          jsonPath: .status.blockedPods
        - name: Problems
          type: string
          jsonPath: .status.problems
        - name: Fallback
          type: string
          jsonPath: .spec.fallback
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A BackoffPolicy restarts the containers of new pods sooner than the kubelet's crash-loop back-off would.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              required:
                - selector
              properties:
                selector:
                  type: object
                  description: The new pods to annotate. An empty selector selects every pod of the namespace.
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      description: Labels that must all be present with these values.
                      maxProperties: 64
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      x-kubernetes-validations:
                        - rule: self.all(key,
                            key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          message: every key must be a valid label key
                    matchExpressions:
                      type: array
                      description: Tests that must all pass.
                      maxItems: 64
                      items:
                        type: object
                        required:
                          - key
                          - operator
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: The label.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: The test.
                          values:
                            type: array
                            maxItems: 1024
                            items:
                              type: string
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            description: The values, for In and NotIn.
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values; Exists and DoesNotExist take none
                initialSeconds:
                  type: number
                  minimum: 0
                  maximum: 86400
                  default: 1
                  description: The first delay after a failure.
                factor:
                  type: number
                  minimum: 1
                  maximum: 1000
                  default: 2
                  description: Each further failure multiplies the delay by this.
                maxSeconds:
                  type: number
                  minimum: 0
                  maximum: 86400
                  default: 30
                  description: The longest delay after a failure. Where the kubelet's own is shorter, that applies.
                burst:
                  type: integer
                  minimum: 0
                  maximum: 1000000
                  default: 0
                  description: How many failures are restarted at once before the delays begin.
                resetSeconds:
                  type: number
                  minimum: 0
                  maximum: 86400
                  default: 60
                  description: Running this long forgets past failures.
                cleanExitSeconds:
                  type: number
                  minimum: 0
                  maximum: 86400
                  default: 0
                  description: The delay after exit code 0, which is no failure.
                fallback:
                  enum:
                    - None
                    - Evict
                  type: string
                  default: None
                  description: "Where a container cannot be restarted in place: do nothing, or evict a pod that has a controller."
              description: Which pods, and how soon their containers restart.
              x-kubernetes-validations:
                - rule: self.initialSeconds <= self.maxSeconds
                  message: initialSeconds must not be above maxSeconds, which is 30 by default
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: The generation of the spec that this status describes.
                pods:
                  type: integer
                  description: Pods whose annotations name this policy.
                blockedPods:
                  type: integer
                  description: Those with a container that could not be restarted early.
                problems:
                  type: string
                  description: The reasons why pods are blocked.
                conditions:
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation of the spec that was judged.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                  description: Effective is False while a pod is blocked, and then gives the remedy.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: A report. Restarts are never decided from it.
