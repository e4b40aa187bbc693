# No image is published yet: build one from the Dockerfile and name it here.
image:
  repository: zonewarden
  # Defaults to the chart's appVersion.
  tag: ''
  # Such as sha256:..., which wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The only namespaces that the agent reads and honours. Whoever can create a pod in one can have it run as a static
# pod, which no admission check sees, and the agent can read every Secret there. Each must exist.
namespaces: [kube-system]
annotationKeys: [checkpointer.alpha.coreos.com/checkpoint, node.kubernetes.io/bootstrap-checkpoint]

hostPaths:
  # The kubelet's staticPodPath. It must exist.
  manifests: /etc/kubernetes/manifests
  # Where checkpoints are kept. It must survive a reboot.
  state: /var/lib/zonewarden
  # The kubelet's podLogsDir. It shows why a replacement fails, and an uninstall that the node missed.
  podLogs: /var/log/pods

# How long a pod and the API must both be down before the copy starts.
activateSeconds: 15
# How long a checkpoint is kept once the API no longer places its pod on the node. One whose pod awaits a sound
# replacement is kept for as long as that takes.
graceSeconds: 300
# A checkpoint that the API has not confirmed for this long is not started. 0 means no limit.
maxAgeSeconds: 0

# Follow the back-off annotations of static pods, and of init containers and BestEffort pods in the namespaces above.
# The socket gives the agent full control of the node.
backoff:
  enabled: false
  # The container runtime's CRI socket on the node.
  runtimeSocket: /run/containerd/containerd.sock
  # The agent's own limit, counted apart from the server's.
  restartsPerNodePerMinute: 30
  # No annotation can restart a container sooner than this.
  minDelaySeconds: 0

metrics:
  # On the host's network. 0 serves none.
  port: 9847
  # Adds a PodMonitor and a PrometheusRule.
  prometheusOperator: false

# Such as https://api.example.com:6443. Empty uses the kubernetes Service, and the addresses that API servers advertise.
apiServer: ''
logLevel: info

# For each of the two pods on a node: the agent and its standby.
resources:
  requests: { cpu: 10m, memory: 128Mi }
  limits: { memory: 384Mi }
priorityClassName: system-node-critical
# Narrow this to the nodes that need it, such as { node-role.kubernetes.io/control-plane: '' }.
nodeSelector: {}
affinity: {}
tolerations: [{ operator: Exists }]
podAnnotations: {}
podLabels: {}
