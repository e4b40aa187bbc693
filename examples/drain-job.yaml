# Drains a pool unattended. Set the image and the arguments, then apply it. See docs/drain.md.
apiVersion: v1
kind: Namespace
metadata:
  name: zonewarden-drain
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drain
  namespace: zonewarden-drain
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zonewarden-drain
rules:
  - { apiGroups: [''], resources: [nodes], verbs: [list, watch, patch] }
  - { apiGroups: [''], resources: [pods, namespaces], verbs: [list, watch] }
  - { apiGroups: [''], resources: [pods/eviction], verbs: [create] }
  - { apiGroups: [apps], resources: [statefulsets, deployments, replicasets], verbs: [list, watch] }
  - { apiGroups: [apps], resources: [daemonsets], verbs: [get] }
  - { apiGroups: ['*'], resources: ['*/scale'], verbs: [get] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [zonewarden], verbs: [get] }
  - apiGroups: [zonewarden.io]
    resources: [zonedisruptionbudgets, zoneledgers, zonepolicies]
    verbs: [list, watch]
---
# To see that a node is back after its command.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: zonewarden-drain, namespace: kube-node-lease }
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: zonewarden-drain, namespace: kube-node-lease }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: zonewarden-drain }
subjects:
  - { kind: ServiceAccount, name: drain, namespace: zonewarden-drain }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: zonewarden-drain
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: zonewarden-drain }
subjects:
  - { kind: ServiceAccount, name: drain, namespace: zonewarden-drain }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leases
  namespace: zonewarden-drain
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leases
  namespace: zonewarden-drain
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: leases }
subjects:
  - { kind: ServiceAccount, name: drain, namespace: zonewarden-drain }
---
# Events about nodes are kept in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: zonewarden-drain
  namespace: default
rules:
  - { apiGroups: [''], resources: [events], verbs: [create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: zonewarden-drain
  namespace: default
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: zonewarden-drain }
subjects:
  - { kind: ServiceAccount, name: drain, namespace: zonewarden-drain }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: drain
  namespace: zonewarden-drain
spec:
  backoffLimit: 6
  podFailurePolicy:
    rules:
      # Evicted, perhaps by this very drain. The next pod carries on.
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget }]
      # A failed command needs a person.
      - action: FailJob
        onExitCodes: { operator: In, values: [1, 2] }
  template:
    spec:
      serviceAccountName: drain
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: drain
          image: zonewarden:0.2.0
          args: [drain, --selector=pool=brokers, --ignore-daemonsets, --uncordon, --canary=1, --timeout=12h]
          env:
            - name: ZONEWARDEN_POD_UID
              valueFrom: { fieldRef: { fieldPath: metadata.uid } }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
