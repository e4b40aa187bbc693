logLevel: info

crds:
  # Off if you apply the files in definitions/ yourself. The CRDs outlive an uninstall either way.
  enabled: true

webhook:
  # The base URL of `zonewarden serve` running outside the cluster. With it, the chart installs no pods.
  url: ''

budgets:
  enabled: true
  # What evictions do while Zonewarden is unreachable. With Ignore they pass, except in namespaces labelled
  # zonewarden.io/fail-closed=true. With Fail they fail everywhere.
  failurePolicy: Ignore
  timeoutSeconds: 10
  # Narrows the namespaces whose budgets are enforced. The release's own is always left out.
  namespaceSelector: {}
  # How long an approved eviction that never happened holds its zone. Keep it above the API server's request
  # timeout, which is 60 s by default, or a slow eviction could land after its reservation has gone.
  reservationSeconds: 120
  # How long a zone waits before it is given the next turn, and the longest that such a turn lasts.
  turnSeconds: 300
