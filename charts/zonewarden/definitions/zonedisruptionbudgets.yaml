# Written by `npm run generate` from the schemas in src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zonedisruptionbudgets.zonewarden.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: zonewarden.io
  scope: Namespaced
  names:
    kind: ZoneDisruptionBudget
    listKind: ZoneDisruptionBudgetList
    plural: zonedisruptionbudgets
    singular: zonedisruptionbudget
    shortNames:
      - zdb
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Max unavailable
          type: string
          jsonPath: .spec.maxUnavailable
        - name: Expected
          type: integer
          jsonPath: .status.expectedPods
        - name: Healthy
          type: integer
          jsonPath: .status.healthyPods
        - name: Disrupted zones
          type: string
          jsonPath: .status.disruptedZones
        - name: Problems
          type: string
          jsonPath: .status.problems
        - name: Min available
          type: string
          jsonPath: .spec.minAvailable
          priority: 1
        - name: Topology key
          type: string
          jsonPath: .spec.topologyKey
          priority: 1
        - name: Enforcement
          type: string
          jsonPath: .spec.enforcement
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A ZoneDisruptionBudget lets evictions take many pods from one zone at once, and none from the other zones
            until that zone has recovered.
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
                  description: The pods to protect. An empty selector selects every pod of the namespace.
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
                  description: "How many pods of one zone may be unavailable: a number, or a share of that zone's expected pods, rounded
                    up. 0 forbids evicting any Ready pod."
                  x-kubernetes-validations:
                    - rule: "type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^(100|[1-9]?[0-9])%$')"
                      message: must be a whole number from 0 up with no quotes, or a percentage from 0% to 100%
                minAvailable:
                  x-kubernetes-int-or-string: true
                  description: "How many pods must stay available in all zones together: a number, a share of the expected pods, rounded
                    up, or Majority. With a partitionKey it holds for each partition."
                  x-kubernetes-validations:
                    - rule: "type(self) == int ? self >= 0 && self <= 2147483647 : self == 'Majority' || self.matches('^(100|[1-9]?[0-9])%$')"
                      message: must be a whole number from 0 up with no quotes, a percentage from 0% to 100%, or Majority
                copies:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - httpGet
                    properties:
                      name:
                        type: string
                        description: Names the groups in refusals and metrics, such as streams or shards.
                        minLength: 1
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      httpGet:
                        type: object
                        required:
                          - port
                        properties:
                          port:
                            x-kubernetes-int-or-string: true
                            description: A number, or the name of one of the pod's ports.
                            x-kubernetes-validations:
                              - rule: "type(self) == int ? self >= 1 && self <= 65535 : size(self) >= 1 && size(self) <= 15"
                                message: must be from 1 to 65535, or the name of a port
                          path:
                            type: string
                            description: With any query, in printable ASCII. The default is /.
                            minLength: 1
                            maxLength: 1024
                            pattern: ^/[!-~]*$
                          scheme:
                            enum:
                              - HTTP
                              - HTTPS
                            type: string
                            description: HTTPS verifies the certificate only against the Secret's ca.crt. The default is HTTP.
                          secretName:
                            type: string
                            description: A Secret with any of token, username, password, ca.crt, tls.crt and tls.key.
                            minLength: 1
                            maxLength: 253
                            pattern: ^[a-z0-9][-a-z0-9.]*$
                          httpHeaders:
                            type: array
                            items:
                              type: object
                              required:
                                - name
                                - value
                              properties:
                                name:
                                  type: string
                                  description: Its name.
                                  minLength: 1
                                  maxLength: 64
                                  pattern: ^[-A-Za-z0-9]+$
                                value:
                                  type: string
                                  description: Its value.
                                  minLength: 1
                                  maxLength: 1024
                                  pattern: ^[ -~]*$
                            maxItems: 8
                            description: Headers to send. Anyone who may read the budget can read them.
                        description: Asks the available pods that the budget selects.
                      field:
                        type: string
                        description: A path to the items of a JSON answer. Each item is one copy.
                        minLength: 1
                        maxLength: 256
                        x-kubernetes-validations:
                          - rule: self.matches(r'^([^.\[\]{}*]+|\[(\*|[^\[\]*?=!<>~ \x22\x27]+(=([^\[\]=
                              \x22\x27][^\[\]]*)?)?)\])(\.[^.\[\]{}*]+|\[(\*|[^\[\]*?=!<>~ \x22\x27]+(=([^\[\]=
                              \x22\x27][^\[\]]*)?)?)\])*$') && !self.matches(r'^\$([.\[]|$)|\[(-\d+|-?\d*:-?\d*)\]')
                            message: must be a path such as a.b, a[0], a[*].b or a[key=value].b, with no $, quotes or comparisons
                      metric:
                        type: string
                        description: A metric in the Prometheus text format.
                        minLength: 1
                        maxLength: 256
                        pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: Only the series with these labels.
                        maxProperties: 16
                      groupBy:
                        type: array
                        items:
                          type: string
                          description: A path within an item, or a label.
                          minLength: 1
                          maxLength: 256
                          x-kubernetes-validations:
                            - rule: self.matches(r'^([^.\[\]{}*]+|\[(\*|[^\[\]*?=!<>~ \x22\x27]+(=([^\[\]=
                                \x22\x27][^\[\]]*)?)?)\])(\.[^.\[\]{}*]+|\[(\*|[^\[\]*?=!<>~ \x22\x27]+(=([^\[\]=
                                \x22\x27][^\[\]]*)?)?)\])*$') && !self.matches(r'^\$([.\[]|$)|\[(-\d+|-?\d*:-?\d*)\]')
                              message: must be a path such as a.b, a[0], a[*].b or a[key=value].b, with no $, quotes or comparisons
                        maxItems: 4
                        description: Items with the same values here are copies of the same data. Without it, all are one group.
                      member:
                        type: string
                        description: Where an item has its pod's name, address or DNS name. Without it, each pod lists its own copies.
                        minLength: 1
                        maxLength: 256
                        x-kubernetes-validations:
                          - rule: self.matches(r'^([^.\[\]{}*]+|\[(\*|[^\[\]*?=!<>~ \x22\x27]+(=([^\[\]=
                              \x22\x27][^\[\]]*)?)?)\])(\.[^.\[\]{}*]+|\[(\*|[^\[\]*?=!<>~ \x22\x27]+(=([^\[\]=
                              \x22\x27][^\[\]]*)?)?)\])*$') && !self.matches(r'^\$([.\[]|$)|\[(-\d+|-?\d*:-?\d*)\]')
                            message: must be a path such as a.b, a[0], a[*].b or a[key=value].b, with no $, quotes or comparisons
                      withAnsweringPod:
                        type: boolean
                        description: Each pod is a group together with the members that it lists, as a primary is.
                      minAvailable:
                        x-kubernetes-int-or-string: true
                        description: "How many copies of each group must stay: a number, a share, or Majority."
                        x-kubernetes-validations:
                          - rule: "type(self) == int ? self >= 0 && self <= 2147483647 : self == 'Majority' || self.matches('^(100|[1-9]?[0-9])%$')"
                            message: must be a whole number from 0 up with no quotes, a percentage from 0% to 100%, or Majority
                      maxUnavailable:
                        x-kubernetes-int-or-string: true
                        description: How many copies of each group may be unavailable.
                        x-kubernetes-validations:
                          - rule: "type(self) == int ? self >= 1 && self <= 2147483647 : self.matches('^(100|[1-9][0-9]?)%$')"
                            message: must be a whole number from 1 up with no quotes, or a percentage from 1% to 100%
                      timeoutSeconds:
                        type: integer
                        minimum: 1
                        maximum: 120
                        description: How long one answer may take. The default is 3.
                      periodSeconds:
                        type: integer
                        minimum: 1
                        maximum: 600
                        description: The time between samples. By default it is 15 at rest, and 2 or less in a drain.
                    x-kubernetes-validations:
                      - rule: has(self.field) != has(self.metric)
                        message: needs either field or metric
                      - rule: has(self.metric) || !has(self.labels)
                        message: labels goes with metric
                      - rule: has(self.minAvailable) || has(self.maxUnavailable)
                        message: needs minAvailable or maxUnavailable
                      - rule: "!has(self.withAnsweringPod) || !self.withAnsweringPod || has(self.member)"
                        message: withAnsweringPod needs member
                  maxItems: 4
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  description: Where the application keeps its copies. No eviction takes too many of the same data.
                checks:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                        description: Names the check in refusals and metrics.
                        minLength: 1
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      httpGet:
                        type: object
                        required:
                          - port
                        properties:
                          port:
                            x-kubernetes-int-or-string: true
                            description: A number, or the name of one of the pod's ports.
                            x-kubernetes-validations:
                              - rule: "type(self) == int ? self >= 1 && self <= 65535 : size(self) >= 1 && size(self) <= 15"
                                message: must be from 1 to 65535, or the name of a port
                          path:
                            type: string
                            description: With any query, in printable ASCII. The default is /.
                            minLength: 1
                            maxLength: 1024
                            pattern: ^/[!-~]*$
                          scheme:
                            enum:
                              - HTTP
                              - HTTPS
                            type: string
                            description: HTTPS verifies the certificate only against the Secret's ca.crt. The default is HTTP.
                          secretName:
                            type: string
                            description: A Secret with any of token, username, password, ca.crt, tls.crt and tls.key.
                            minLength: 1
                            maxLength: 253
                            pattern: ^[a-z0-9][-a-z0-9.]*$
                          httpHeaders:
                            type: array
                            items:
                              type: object
                              required:
                                - name
                                - value
                              properties:
                                name:
                                  type: string
                                  description: Its name.
                                  minLength: 1
                                  maxLength: 64
                                  pattern: ^[-A-Za-z0-9]+$
                                value:
                                  type: string
                                  description: Its value.
                                  minLength: 1
                                  maxLength: 1024
                                  pattern: ^[ -~]*$
                            maxItems: 8
                            description: Headers to send. Anyone who may read the budget can read them.
                        description: Asks the available pods that the budget selects.
                      object:
                        type: object
                        required:
                          - apiVersion
                          - kind
                          - name
                        properties:
                          apiVersion:
                            type: string
                            description: Its API version.
                            minLength: 1
                            maxLength: 317
                            pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$
                          kind:
                            type: string
                            description: Its kind, which the chart's checks.objects must list.
                            minLength: 1
                            maxLength: 63
                            pattern: ^[A-Za-z][-A-Za-z0-9]*$
                          name:
                            type: string
                            description: Its name.
                            minLength: 1
                            maxLength: 253
                            pattern: ^[a-z0-9][-a-z0-9.]*$
                        description: Reads an object in the budget's namespace.
                      prometheus:
                        type: object
                        required:
                          - server
                          - query
                        properties:
                          server:
                            type: string
                            description: A name from the chart's checks.prometheus.
                            minLength: 1
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          query:
                            type: string
                            description: PromQL. $expectedPods and $recoveredAt, in Unix seconds, are filled in.
                            minLength: 1
                            maxLength: 4096
                        description: Passes when the answer is a vector that is whole, not empty, and holds no NaN.
                      expect:
                        type: object
                        properties:
                          field:
                            type: string
                            description: A path into the JSON, such as status.health. Every value that it finds must be good.
                            minLength: 1
                            maxLength: 256
                            x-kubernetes-validations:
                              - rule: self.matches(r'^([^.\[\]{}*]+|\[(\*|[^\[\]*?=!<>~ \x22\x27]+(=([^\[\]=
                                  \x22\x27][^\[\]]*)?)?)\])(\.[^.\[\]{}*]+|\[(\*|[^\[\]*?=!<>~ \x22\x27]+(=([^\[\]=
                                  \x22\x27][^\[\]]*)?)?)\])*$') && !self.matches(r'^\$([.\[]|$)|\[(-\d+|-?\d*:-?\d*)\]')
                                message: must be a path such as a.b, a[0], a[*].b or a[key=value].b, with no $, quotes or comparisons
                          metric:
                            type: string
                            description: A metric in the Prometheus text format.
                            minLength: 1
                            maxLength: 256
                            pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                            description: Only the series with these labels.
                            maxProperties: 16
                          in:
                            type: array
                            items:
                              x-kubernetes-int-or-string: true
                            minItems: 1
                            maxItems: 16
                            description: The field's good values, compared as text. Quote true and false.
                          min:
                            type: number
                            description: The lowest good value.
                          max:
                            type: number
                            description: The highest good value.
                        description: What the answer must say. Without it, any 2xx passes.
                        x-kubernetes-validations:
                          - rule: has(self.field) != has(self.metric)
                            message: needs either field or metric
                          - rule: has(self.__in__) != (has(self.min) || has(self.max))
                            message: needs either in, or min or max
                          - rule: "has(self.metric) ? !has(self.__in__) : !has(self.labels)"
                            message: in goes with field, and labels with metric
                          - rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                            message: min must not be above max
                      holdSeconds:
                        type: integer
                        minimum: 0
                        maximum: 86400
                        description: How long it must have passed without a break. The default is 0.
                      timeoutSeconds:
                        type: integer
                        minimum: 1
                        maximum: 120
                        description: How long one answer may take. The default is 3.
                      periodSeconds:
                        type: integer
                        minimum: 1
                        maximum: 600
                        description: The time between samples. By default it is 15 at rest, and 2 or less in a drain.
                    x-kubernetes-validations:
                      - rule: "[has(self.httpGet), has(self.object), has(self.prometheus)].exists_one(given, given)"
                        message: needs exactly one of httpGet, object and prometheus
                      - rule: "!has(self.object) || (has(self.expect) && has(self.expect.field))"
                        message: object needs expect.field
                      - rule: "!has(self.prometheus) || !has(self.expect)"
                        message: "prometheus takes no expect: put the comparison in the query"
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  description: A zone that was disrupted stays held until all of these pass. While one fails, no zone opens.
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
                backstop:
                  type: boolean
                  description: Keeps a PodDisruptionBudget of one pod over the pods that Zonewarden has not released, so that they are
                    protected while it is down. The default is false.
                replaceFirst:
                  type: boolean
                  description: The eviction of a Deployment's Ready pod starts its replacement, and passes once that is available. The
                    default is false.
                guardDeletes:
                  type: array
                  items:
                    type: object
                    required:
                      - kind
                      - name
                    properties:
                      kind:
                        enum:
                          - User
                          - Group
                          - ServiceAccount
                        type: string
                        description: What the name is of.
                      name:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        description: Its exact name.
                      namespace:
                        type: string
                        maxLength: 63
                        description: A ServiceAccount's namespace. The default is the budget's.
                      apiGroup:
                        type: string
                        maxLength: 253
                        description: Ignored, so that a RoleBinding's subject can be copied.
                    x-kubernetes-validations:
                      - rule: self.kind != 'ServiceAccount' || !self.name.contains(':')
                        message: a ServiceAccount takes its own name, with its namespace in namespace
                  maxItems: 32
                  description: Subjects, as in a RoleBinding, whose plain DELETE of a Ready pod is judged like an eviction. Kubernetes'
                    own components are never refused.
                toleratedUnavailable:
                  x-kubernetes-int-or-string: true
                  description: "How many losses that no eviction caused leave a zone undisrupted: a number, or a share of that zone's
                    expected pods, rounded down. They still count towards maxUnavailable. The default is 0."
                  x-kubernetes-validations:
                    - rule: "type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^(100|[1-9]?[0-9])%$')"
                      message: must be a whole number from 0 up with no quotes, or a percentage from 0% to 100%
                topologyKey:
                  type: string
                  maxLength: 317
                  pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  default: topology.kubernetes.io/zone
                  description: "The node label whose values are the zones. Any label works: a rack, a power domain."
                zoneLabel:
                  type: string
                  maxLength: 317
                  pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  description: A pod label whose values are the zones, in place of its node's topologyKey.
                maxDisruptedZones:
                  type: integer
                  minimum: 1
                  maximum: 2147483647
                  default: 1
                  description: How many zones may have unavailable pods at the same time.
                unhealthyPodEvictionPolicy:
                  enum:
                    - AlwaysAllow
                    - IfHealthyBudget
                  type: string
                  default: AlwaysAllow
                  description: "When a running pod that is not Ready may be evicted: always, or only while the budget is met."
                enforcement:
                  enum:
                    - Enforce
                    - Warn
                  type: string
                  default: Enforce
                  description: Warn never refuses an eviction, and reports what Enforce would have refused.
                settleSeconds:
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  description: Another zone opens only this long after the last one has recovered. The default is 0.
                partitionKey:
                  type: string
                  maxLength: 317
                  pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  description: A pod label, such as apps.kubernetes.io/pod-index. The budget applies to each of its values separately. The
                    pods that lack it are one more partition.
                autoscalerHints:
                  type: boolean
                  description: Whether to keep autoscalers off the nodes whose pods this budget would refuse. The default is true.
                expectedPods:
                  type: integer
                  minimum: 1
                  maximum: 2147483647
                  description: How many pods the selector should find in all. Set it for bare pods and for owners that do not say how many
                    they want, so that a missing pod is noticed.
              description: Which pods to protect, and how much may be down at once.
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: The generation of the spec that this status describes.
                expectedPods:
                  type: integer
                  description: Expected pods in all zones.
                healthyPods:
                  type: integer
                  description: Healthy pods in all zones.
                disruptedZones:
                  type: string
                  description: The zones that have an unavailable pod.
                problems:
                  type: string
                  description: The reasons of the conditions that are False.
                zones:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - expected
                      - healthy
                      - allowed
                    properties:
                      name:
                        type: string
                        description: The value of the topology label. A name in brackets is not a real zone.
                      expected:
                        type: integer
                        description: Pods that belong in the zone, missing ones included.
                      healthy:
                        type: integer
                        description: Pods that are Ready and whose eviction has not been approved.
                      allowed:
                        type: integer
                        description: Ready pods that could be evicted from the zone now.
                      groupsAtRisk:
                        type: integer
                        description: "With copies: how many groups the zone's loss would break."
                      unavailable:
                        type: array
                        items:
                          type: string
                        description: The first few of the pods awaited.
                  description: The counts of each zone.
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
                  description: Each is True when all is well, and False where the budget is not doing its job.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                ordinaryDeployments:
                  type: array
                  items:
                    type: string
                  description: "With replaceFirst: the Deployments whose pods cannot overlap."
                zonesLostTogether:
                  type: array
                  items:
                    type: string
                  description: The zones that are down, if they are more than the budget allows. A first start is no loss.
                history:
                  type: array
                  items:
                    type: object
                    required:
                      - zone
                      - openedAt
                      - lastEvictedAt
                      - pods
                      - requestedBy
                    properties:
                      zone:
                        type: string
                        description: The zone.
                      openedAt:
                        type: string
                        format: date-time
                        description: When its first eviction was approved.
                      lastEvictedAt:
                        type: string
                        format: date-time
                        description: When its last one was.
                      recoveredAt:
                        type: string
                        format: date-time
                        description: When its pods were back and its checks passed. Absent until then.
                      pods:
                        type: integer
                        description: How many available pods were evicted.
                      requestedBy:
                        type: array
                        items:
                          type: string
                        description: The first few of the users who asked.
                  description: The last 20 times that evictions opened a zone, oldest first.
                recorded:
                  type: string
                  description: The ends of the UIDs of the latest pods in the history, so that none counts twice.
                roster:
                  type: object
                  required:
                    - basis
                    - podsVersion
                    - fleets
                  properties:
                    basis:
                      type: string
                      description: A hash of the selector and the keys that the roster was made for.
                    podsVersion:
                      type: string
                      description: The resourceVersion of pods up to which it is complete.
                    fleets:
                      type: array
                      items:
                        type: object
                        required:
                          - served
                          - vacancies
                          - others
                        properties:
                          owner:
                            type: object
                            required:
                              - apiVersion
                              - kind
                              - name
                              - uid
                            properties:
                              apiVersion:
                                type: string
                                description: Its API version.
                              kind:
                                type: string
                                description: Its kind.
                              name:
                                type: string
                                description: Its name.
                              uid:
                                type: string
                                description: Its UID.
                            description: What replaces the pods. Absent for bare pods.
                          served:
                            type: array
                            items:
                              type: object
                              required:
                                - zone
                                - labels
                                - pods
                              properties:
                                zone:
                                  type: string
                                  description: The zone.
                                labels:
                                  type: object
                                  additionalProperties:
                                    type: string
                                  description: The pod labels that the budget reads.
                                replicaSet:
                                  type: string
                                  description: The ReplicaSet, where the owner has them.
                                pods:
                                  type: string
                                  description: Their names, separated by spaces.
                            description: The pods that have been Ready and have not left.
                          vacancies:
                            type: array
                            items:
                              type: object
                              required:
                                - zone
                                - labels
                                - pod
                                - uid
                              properties:
                                zone:
                                  type: string
                                  description: The zone.
                                labels:
                                  type: object
                                  additionalProperties:
                                    type: string
                                  description: The pod labels that the budget reads.
                                replicaSet:
                                  type: string
                                  description: The ReplicaSet, where the owner has them.
                                pod:
                                  type: string
                                  description: The name of the pod that left.
                                uid:
                                  type: string
                                  description: Its UID.
                                since:
                                  type: string
                                  description: When it left, if that is known.
                                replacement:
                                  type: string
                                  description: The name of the pod that is starting in its place.
                                isUnscheduled:
                                  type: boolean
                                  description: That pod has no node yet.
                                tiedTo:
                                  type: string
                                  description: The UID of another pod that left. Only one of the two is a loss.
                                isGuess:
                                  type: boolean
                                  description: It left during an outage, and another may be the loss.
                            description: The losses that are not made good yet.
                          others:
                            type: string
                            description: The pods that have never been Ready and replace none, and a rollout's failed spares, separated by spaces.
                          isIncomplete:
                            type: boolean
                            description: More pods are wanted than this accounts for.
                      description: One entry for each owner.
                  description: Which pods have been Ready, and where. Without it, every pod that is not Ready counts as a loss.
                copies:
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - pods
                    properties:
                      name:
                        type: string
                        description: Its name in the spec, and a hash of what it asks.
                      pods:
                        type: array
                        items:
                          type: object
                          required:
                            - name
                            - size
                            - peers
                          properties:
                            name:
                              type: string
                              description: The pod's name.
                            size:
                              type: integer
                              description: How many copies the largest of its groups has.
                            peers:
                              type: string
                              description: The pods that share a group with it, as hexadecimal bits over this list.
                            state:
                              type: string
                              description: Absent if it was down, or Unlisted if it is back and in no group.
                        description: What each pod held when it was last up.
                      sets:
                        type: array
                        items:
                          type: object
                          required:
                            - members
                            - example
                          properties:
                            members:
                              type: string
                              description: Places in the list of pods, separated by spaces. A dash is an unassigned copy.
                            lost:
                              type: integer
                              description: How many more copies they had, if that is known.
                            example:
                              type: string
                              description: One of the groups that have these members.
                        description: The distinct sets of members, if they fit.
                  description: Where the copies were last seen, for commands and for a new process.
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
              description: A report, and the roster that a new process starts from.
