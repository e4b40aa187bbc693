# Written by `npm run generate` from the schemas in src. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: zoneledgers.zonewarden.io
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: zonewarden.io
  scope: Namespaced
  names:
    kind: ZoneLedger
    listKind: ZoneLedgerList
    plural: zoneledgers
    singular: zoneledger
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A ZoneLedger is Zonewarden's record of the evictions that it has approved in a namespace. Only Zonewarden
            writes it.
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
              properties:
                reservations:
                  type: array
                  items:
                    type: object
                    required:
                      - approval
                      - approvedAt
                      - name
                      - uid
                      - podVersion
                      - budgetVersion
                      - labels
                      - hadBeenReady
                      - zones
                    properties:
                      approval:
                        type: string
                        description: New for every approval, so that a retry changes the ledger too.
                      approvedAt:
                        type: string
                        description: The time of the approval on the API server's clock.
                      requestedBy:
                        type: string
                        description: The user who asked.
                      name:
                        type: string
                        description: The pod's name.
                      uid:
                        type: string
                        description: The pod's UID.
                      podVersion:
                        type: string
                        description: The pod's resourceVersion. An older view cannot settle this reservation.
                      budgetVersion:
                        type: string
                        description: The newest resourceVersion among the budgets that selected the pod.
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                        description: The pod's labels.
                      hadBeenReady:
                        type: boolean
                        description: Whether the pod had ever been Ready.
                      wasUnavailable:
                        type: boolean
                        description: The pod was unavailable already, so the eviction caused no loss.
                      heldScaleDown:
                        type: boolean
                        description: The pod was surplus, but its StatefulSet was holding the scale-down.
                      node:
                        type: string
                        description: The pod's node, if it had one.
                      zones:
                        type: object
                        additionalProperties:
                          type: string
                        description: The node's value for each budget's topology key.
                      copies:
                        type: object
                        additionalProperties:
                          type: string
                        description: "By budget and source: the size of the pod's largest group, and then its peers."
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
                            description: The owner's API version.
                          kind:
                            type: string
                            description: The owner's kind.
                          name:
                            type: string
                            description: The owner's name.
                          uid:
                            type: string
                            description: The owner's UID.
                          generation:
                            type: integer
                            description: Its generation at the approval.
                          wanted:
                            type: integer
                            description: How many pods it wanted at the approval.
                          firstOrdinal:
                            type: integer
                            description: A StatefulSet's first ordinal at the approval.
                        description: "What replaces the pod: the Deployment, rather than its ReplicaSet."
                      controllerUid:
                        type: string
                        description: The UID of the pod's direct controller, where that is not the owner.
                  default: []
                  description: Approved evictions whose loss is not made good yet.
                turns:
                  type: array
                  items:
                    type: object
                    required:
                      - id
                      - budget
                      - zone
                    properties:
                      id:
                        type: string
                        description: New for every turn.
                      budget:
                        type: string
                        description: The budget's name.
                      partition:
                        type: string
                        description: The value of the budget's partitionKey.
                      zone:
                        type: string
                        description: The zone that has waited long enough to go next.
                  default: []
                  description: Zones that go next. At most one for each partition of a budget.
                recoveries:
                  type: array
                  items:
                    type: object
                    required:
                      - id
                      - budget
                      - zone
                    properties:
                      id:
                        type: string
                        description: New each time that the zone recovers.
                      budget:
                        type: string
                        description: The budget's name.
                      partition:
                        type: string
                        description: The value of the budget's partitionKey.
                      zone:
                        type: string
                        description: The zone that is or was disrupted.
                      recoveredAt:
                        type: string
                        description: When it recovered. Absent while it is still disrupted.
                  description: Zones that are held for their settleSeconds or checks.
                openings:
                  type: array
                  items:
                    type: object
                    required:
                      - zone
                      - pods
                    properties:
                      budget:
                        type: string
                        description: The budget's name.
                      partition:
                        type: string
                        description: The value of the budget's partitionKey.
                      owner:
                        type: string
                        description: "Where the pods have no budget: their owner's UID."
                      zone:
                        type: string
                        description: The zone.
                      pods:
                        type: string
                        description: The ends of the UIDs of the pods that it covers, separated by spaces.
                      closedPolicies:
                        type: array
                        items:
                          type: string
                        description: The policies that were outside their windows when it began.
                  description: Zones that may carry on past a closed window or a failing check.
                releases:
                  type: integer
                  description: How many writes have taken reservations out.
                settledVersion:
                  type: string
                  description: A replica whose view of pods is older than this approves nothing, since pods may have changed zone.
              description: The record of approvals.
          x-kubernetes-validations:
            - rule: self.metadata.name == 'zonewarden'
              message: the one ledger is named zonewarden
