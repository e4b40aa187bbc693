# Written by `npm run generate` from the schemas in src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zonepolicies.zonewarden.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: zonewarden.io
  scope: Cluster
  names:
    kind: ZonePolicy
    listKind: ZonePolicyList
    plural: zonepolicies
    singular: zonepolicy
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: State
          type: string
          jsonPath: .status.state
        - name: Next window
          type: string
          jsonPath: .status.nextWindow
        - name: Only zones
          type: string
          jsonPath: .spec.onlyZones
        - name: Same zone
          type: boolean
          jsonPath: .spec.sameZone
        - name: Namespaces
          type: integer
          jsonPath: .status.namespaces
        - name: Disrupted zones
          type: string
          jsonPath: .status.disruptedZones
        - name: Problems
          type: string
          jsonPath: .status.problems
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A ZonePolicy freezes evictions, or keeps them to windows, to some zones or to one zone, across namespaces.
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
                - namespaceSelector
              properties:
                namespaceSelector:
                  type: object
                  description: The namespaces that it governs. An empty selector selects all.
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
                podSelector:
                  type: object
                  description: The pods that it governs there. The default is all.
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
                frozen:
                  type: boolean
                  description: No Ready pod may be evicted. The default is false.
                windows:
                  type: array
                  items:
                    type: object
                    required:
                      - schedule
                      - duration
                    properties:
                      schedule:
                        type: string
                        maxLength: 128
                        description: When it opens, as a CronJob would have it.
                        x-kubernetes-validations:
                          - rule: self.matches('(?i)^
                              *(@(hourly|daily|midnight|weekly|monthly|yearly|annually)|([*?]|[0-5]?[0-9](-[0-5]?[0-9])?)(/0*[1-9][0-9]*)?(,([*?]|[0-5]?[0-9](-[0-5]?[0-9])?)(/0*[1-9][0-9]*)?)*
                              +([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/0*[1-9][0-9]*)?(,([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/0*[1-9][0-9]*)?)*
                              +([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/0*[1-9][0-9]*)?(,([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/0*[1-9][0-9]*)?)*
                              +([*?]|(0?[1-9]|1[0-2]|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec))?)(/0*[1-9][0-9]*)?(,([*?]|(0?[1-9]|1[0-2]|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec))?)(/0*[1-9][0-9]*)?)*
                              +([*?]|([0-7]|sun|mon|tue|wed|thu|fri|sat)(-([0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/0*[1-9][0-9]*)?(,([*?]|([0-7]|sun|mon|tue|wed|thu|fri|sat)(-([0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/0*[1-9][0-9]*)?)*)
                              *$')
                            message: "must be five cron fields: minute 0-59, hour 0-23, day 1-31, month 1-12 and weekday 0-6"
                          - rule: "!self.matches('(?i)[
                              ,]((1[0-9]|2[0-9])-0?[0-9]|2[0-9]-1[0-9]|([1-7]|mon|tue|wed|thu|fri|sat)-(0|sun)|([5-7]|fri|\
                              sat)-(1|mon))([ ,/]|$)')"
                            message: "has a range that runs backwards: write 22-2 as 22-23,0-2, and fri-sun as 5-7"
                          - rule: "!self.matches('(?i)^ *[^ ]+ +[^ ]+ +((3[01][-,]?)+ +(0?2|feb)|31 +((0?[2469]|11|feb|apr|jun|sep|nov)(,| ))+)
                              *[*?] *$')"
                            message: never comes, since those months have no such day
                      duration:
                        type: string
                        maxLength: 32
                        description: How long it stays open, such as 6h or 1h30m.
                        x-kubernetes-validations:
                          - rule: self.matches('^ *([0-9]+([.][0-9]+)?[dhms])+ *$') && self.matches('[1-9]')
                            message: must be like 6h or 1h30m
                      timeZone:
                        type: string
                        maxLength: 64
                        description: An IANA name. The default is UTC.
                        x-kubernetes-validations:
                          - rule: self != 'Local' && !self.contains(':') && timestamp(0).getHours(self) >= 0
                            message: must be an IANA name, such as Europe/London
                  maxItems: 16
                  description: If there are any, a zone opens only within one of them. A zone that is open may finish.
                onlyZones:
                  type: array
                  items:
                    type: string
                    maxLength: 63
                  maxItems: 64
                  description: If there are any, Ready pods may leave only these zones.
                sameZone:
                  type: boolean
                  description: The budgets over these pods lose the same zone, or wait. The default is false.
                topologyKey:
                  type: string
                  maxLength: 317
                  pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  default: topology.kubernetes.io/zone
                  description: The node label whose values are the zones.
                enforcement:
                  enum:
                    - Enforce
                    - Warn
                  type: string
                  default: Enforce
                  description: Warn never refuses an eviction, and reports what Enforce would have refused.
              description: Which pods it governs, and when and where they may be evicted.
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: The generation of the spec that this status describes.
                state:
                  type: string
                  description: Open, Frozen, or Closed outside its windows.
                nextWindow:
                  type: string
                  description: When the next window opens, while none is open.
                namespaces:
                  type: integer
                  description: How many namespaces it selects.
                disruptedZones:
                  type: string
                  description: The zones that the budgets over its pods have lost.
                problems:
                  type: string
                  description: The reasons of the conditions that are False.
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
                  description: Each is True when all is well.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                claim:
                  type: object
                  required:
                    - zone
                    - id
                    - isPending
                    - namespaces
                  properties:
                    zone:
                      type: string
                      description: The zone of the last approval.
                    id:
                      type: string
                      description: New at every write.
                    isPending:
                      type: boolean
                      description: An approval is on its way to a ledger.
                    namespaces:
                      type: array
                      items:
                        type: string
                      description: Whose ledgers hold approvals in that zone.
                  description: "With sameZone: written under a precondition for each approval, so that no two zones open together."
                serverSettings:
                  type: object
                  properties:
                    passTaints:
                      type: array
                      items:
                        type: string
                      description: The chart's budgets.passTaints.
                    backstops:
                      type: boolean
                      description: The chart's budgets.backstops.
                  description: The server's settings, so that commands judge as it does with no right to its ConfigMap.
              description: A report, and the claim that sameZone rests on.
