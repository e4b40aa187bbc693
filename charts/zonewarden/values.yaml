# No image is published yet: build one from the Dockerfile and name it here.
image:
  repository: zonewarden
  # Defaults to the chart's appVersion.
  tag: ''
  # Such as sha256:..., which wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Every replica answers webhooks, and one of them runs the controllers.
replicaCount: 2
logLevel: info

# The request covers the measured peak at 5,000 nodes and 150,000 pods. Up to 15,000 pods, 192Mi does.
resources:
  requests: { cpu: 100m, memory: 320Mi }
  limits: { memory: 512Mi }

# Empty makes the chart create a class of its own, since some clusters keep the system classes for kube-system.
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
# Empty spreads the replicas over zones and nodes where it can.
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: { type: RuntimeDefault }

podDisruptionBudget:
  enabled: true

# For clusters whose API server cannot reach pod addresses. The restricted Pod Security profile forbids it.
hostNetwork: false
# 0 means 10250, which private GKE control planes can reach. On the host's network that is the kubelet's, so 10271.
port: 0
# 0 means 8080, or 10272 on the host's network.
healthPort: 0

crds:
  # Off if you apply the files in definitions/ yourself. The CRDs outlive an uninstall either way.
  enabled: true

webhook:
  # The base URL of `zonewarden serve` running outside the cluster. With it, the chart installs no pods.
  url: ''
  # For both webhook configurations. They always carry admissions.enforcer/disabled, "true" unless set here, for AKS.
  annotations: {}

tls:
  # selfManaged, certManager or existingSecret.
  mode: selfManaged
  # With existingSecret it must hold ca.crt, tls.crt and tls.key.
  secretName: zonewarden-tls
  # The CA's lifetime. Each certificate is renewed with a third of its life left.
  caSeconds: 315360000
  # The serving certificate's.
  servingSeconds: 31536000
  # With certManager: the name, kind and group of an issuer that fills in ca.crt. Empty creates a self-signed CA.
  issuerRef: {}

budgets:
  enabled: true
  # What evictions do while Zonewarden is unreachable. With Ignore they pass, except in namespaces that have a budget
  # or a policy to keep, or the label zonewarden.io/fail-closed=true. With Fail they fail everywhere.
  failurePolicy: Ignore
  timeoutSeconds: 10
  # Narrows the namespaces whose budgets are enforced. The release's own is always left out.
  namespaceSelector: {}
  # How long an approved eviction that never happened holds its zone. Keep it above the API server's request
  # timeout, which is 60 s by default, or a slow eviction could land after its reservation has gone.
  reservationSeconds: 120
  # How long a zone waits before it is given the next turn, and the longest that such a turn lasts.
  turnSeconds: 300
  # Taints of nodes that are going away in any case, such as a spot interruption, as key[=value][:effect].
  # Evictions from such a node pass whatever the budgets say, and are still charged to them.
  passTaints: []
  # Off drops the rights to label pods and to write PodDisruptionBudgets, which a budget's `backstop` needs.
  backstops: true
  # Off drops the rights that a budget's replaceFirst needs, and the ordinary rule then applies.
  replaceFirst: true
  # Off drops the webhook on pod deletes, which a budget's `guardDeletes` needs. It always fails open.
  guardDeletes: true

# What budgets' checks may reach, besides the pods that they select.
checks:
  # The kinds that an `object` check may read in its own namespace, such as
  # {apiGroup: elasticsearch.k8s.elastic.co, kind: Elasticsearch, resource: elasticsearches}.
  objects: []
  # The servers that a `prometheus` check may name, such as main: {url: 'http://prometheus.monitoring:9090'}.
  # Optional: `namespaces` that may use it, and the `secretName` of a Secret in this namespace with any of the keys
  # token, username, password, tenant and ca.crt.
  prometheus: {}

autoscalerHints:
  # Keeps the cluster-autoscaler and Karpenter off nodes whose pods a budget would refuse, by annotating them.
  enabled: true
  # To nodes. Five seconds' worth may go at once.
  patchesPerSecond: 20
  # At an autoscaler's first taint, gives that zone the turn and hints the others at once.
  turns: true
  # The longest turn while another zone waits, or that a mere candidate holds. Keep it above the
  # cluster-autoscaler's --scale-down-unneeded-time.
  turnSeconds: 900

surge:
  enabled: true
  # enforce, repair, warn or off. A namespace's label zonewarden.io/surge overrides this and the rules below.
  mode: enforce
  # One by one, such as {host-port-surge: warn}. spread-surge, capacity-surge and quota-surge only warn unless set here.
  rules: {}
  # In a cluster that adds nodes on demand, verdicts that rest on today's node count only warn.
  autoscaling: false
  # Also judges Argo Rollouts.
  argoRollouts: false
  failurePolicy: Ignore
  timeoutSeconds: 5
  namespaceSelector: {}
  objectSelector: {}

rollouts:
  # The controller for ZoneRollouts, which may evict pods in any namespace.
  enabled: true
  # For the webhook that withdraws Complete when a template changes. It refuses nothing.
  failurePolicy: Ignore
  timeoutSeconds: 3
  namespaceSelector: {}
  objectSelector: {}

checkpoint:
  enabled: true
  # New pods in these namespaces that match any of the selectors get the annotations.
  namespaces: [kube-system]
  # Label selectors for those pods.
  selectors:
    - matchLabels: { tier: control-plane }
    - matchExpressions:
        - { key: component, operator: In, values: [etcd, kube-apiserver, kube-controller-manager, kube-scheduler] }
    - matchExpressions:
        - { key: k8s-app, operator: In, values: [etcd, kube-apiserver, kube-controller-manager, kube-scheduler] }
  annotationKeys: [checkpointer.alpha.coreos.com/checkpoint, node.kubernetes.io/bootstrap-checkpoint]
  failurePolicy: Ignore
  timeoutSeconds: 3

backoff:
  enabled: true
  # No annotation can restart a container sooner than this.
  minDelaySeconds: 0
  # Early restarts that one node takes, shared between its pods. Past it, the kubelet's own delay applies.
  restartsPerNodePerMinute: 30
  # Evictions for `fallback: Evict`, in the whole cluster. 0 turns the fallback off and drops its RBAC.
  evictionsPerMinute: 6
  failurePolicy: Ignore
  timeoutSeconds: 3
  namespaceSelector: {}
  objectSelector: {}

cleanup:
  # A Job that runs `zonewarden cleanup --webhooks` before an uninstall, so that no eviction meets a dead webhook.
  enabled: true

networkPolicy:
  enabled: false
  # NetworkPolicy peers. Empty means any, since the API server's address cannot be known here.
  apiServer: []
  # The peers that may scrape the metrics.
  metricsFrom: []
  # Where checks may go. The default is every pod. Add an ipBlock for hostNetwork pods or an outside Prometheus.
  checksTo: [{ namespaceSelector: {} }]

# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  # Between scrapes.
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # How long a zone may be disrupted, or a budget's condition False, before an alert.
  disruptedFor: 30m
  # How long a zone may be kept waiting.
  waitingFor: 30m
  # Budgets' conditions that may stay False with no alert, such as FailsClosed.
  ignoredConditions: []
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  labels: { grafana_dashboard: '1' }
