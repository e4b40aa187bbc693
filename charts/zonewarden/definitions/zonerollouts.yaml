# Written by `npm run generate` from the schemas in src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zonerollouts.zonewarden.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: zonewarden.io
  scope: Namespaced
  names:
    kind: ZoneRollout
    listKind: ZoneRolloutList
    plural: zonerollouts
    singular: zonerollout
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Zone
          type: string
          jsonPath: .status.zone
        - name: Progress
          type: string
          jsonPath: .status.progress
        - name: Max unavailable
          type: string
          jsonPath: .spec.maxUnavailable
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Progressing")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A ZoneRollout updates the pods of OnDelete StatefulSets in growing batches, one zone at a time, through the
            eviction API.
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
                - maxUnavailable
              properties:
                selector:
                  type: object
                  description: "The StatefulSets to roll, by their own labels: one across zones, or one a zone."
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
                maxUnavailable:
                  x-kubernetes-int-or-string: true
                  description: "The largest batch: a number, or a share of the zone's pods, rounded up."
                  x-kubernetes-validations:
                    - rule: "type(self) == int ? self >= 1 && self <= 2147483647 : self.matches('^(100|[1-9][0-9]?)%$')"
                      message: must be a whole number from 1 up with no quotes, or a percentage from 1% to 100%
                topologyKey:
                  type: string
                  maxLength: 317
                  pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  default: topology.kubernetes.io/zone
                  description: The node label whose values are the zones.
                growthFactor:
                  type: number
                  minimum: 0
                  maximum: 1000
                  default: 2
                  description: "How fast batches grow from one pod: 2 gives 1, 2, 4 and so on. 0 takes full batches from the start."
                  x-kubernetes-validations:
                    - rule: self == 0.0 || self >= 1.0
                      message: must be 0, or at least 1
                settleSeconds:
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  default: 0
                  description: How long to wait after one zone is Ready before starting on the next.
                progressDeadlineSeconds:
                  type: integer
                  minimum: 1
                  maximum: 2147483647
                  default: 600
                  description: How long the rollout may make no progress before it is reported as stalled.
                paused:
                  type: boolean
                  default: false
                  description: While true, no pod is evicted.
              description: Which StatefulSets to roll, and how fast.
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: The generation of the spec that this status describes.
                phase:
                  type: string
                  description: What the rollout is doing, in one word.
                zone:
                  type: string
                  description: The zone being rolled, or the next one.
                progress:
                  type: string
                  description: Updated pods out of expected pods.
                expectedPods:
                  type: integer
                  description: Pods that the rolled StatefulSets want.
                updatedPods:
                  type: integer
                  description: Those that exist at the wanted revision, Ready or not.
                statefulSets:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - uid
                      - generation
                      - revision
                    properties:
                      name:
                        type: string
                        description: The StatefulSet's name.
                      uid:
                        type: string
                        description: The StatefulSet's UID.
                      generation:
                        type: integer
                        description: The generation of the StatefulSet that this status describes.
                      revision:
                        type: string
                        description: The revision that its pods are brought to.
                  description: The StatefulSets that are rolled.
                announced:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - generation
                      - at
                    properties:
                      name:
                        type: string
                        description: The StatefulSet's name.
                      generation:
                        type: integer
                        description: The generation that it is about to have.
                      at:
                        type: string
                        format: date-time
                        description: When the change was admitted.
                  description: Template changes that are not stored yet.
                revisedAt:
                  type: string
                  format: date-time
                  description: When a new revision was last seen.
                rampStep:
                  type: integer
                  description: How many batches of Ready pods this revision has had.
                batch:
                  type: object
                  required:
                    - zone
                    - isRepair
                    - startedAt
                    - pods
                  properties:
                    zone:
                      type: string
                      description: The zone of all its pods.
                    isRepair:
                      type: boolean
                      description: Whether its pods were not Ready when they were chosen.
                    startedAt:
                      type: string
                      format: date-time
                      description: When it was chosen.
                    pods:
                      type: array
                      items:
                        type: object
                        required:
                          - name
                          - uid
                        properties:
                          name:
                            type: string
                            description: The pod's name.
                          uid:
                            type: string
                            description: The UID of the pod to replace.
                      description: In the order of eviction.
                  description: The pods being replaced. A pod is recorded here before it is evicted.
                lastBatch:
                  type: object
                  required:
                    - zone
                  properties:
                    zone:
                      type: string
                      description: Its zone.
                    recoveredAt:
                      type: string
                      format: date-time
                      description: When all pods were available again. settleSeconds counts from here.
                  description: The latest batch that is over.
                calledOff:
                  type: object
                  required:
                    - zone
                    - at
                  properties:
                    zone:
                      type: string
                      description: Their zone.
                    at:
                      type: string
                      format: date-time
                      description: When they were called off.
                  description: Evictions that were called off, but may still be on their way.
                lastProgress:
                  type: object
                  required:
                    - at
                    - updatedPods
                  properties:
                    at:
                      type: string
                      format: date-time
                      description: When it was.
                    updatedPods:
                      type: integer
                      description: Updated pods at the time. Only more than these are progress.
                  description: progressDeadlineSeconds counts from here. Absent while the deadline does not run.
                podsVersion:
                  type: string
                  description: A replica whose view of pods is older than this does nothing.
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
                  description: Complete, Progressing and Accepted.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: How far the rollout is. It resumes from here after a restart.
