# The systems that `zonewarden adopt` knows. `npm run generate` writes docs/recipes.md from this file.
#
# A pod fits by `labels` (patterns, whose values then select one cluster), or by `names` (its app.kubernetes.io/name or
# app label, or its first container's image). `copies` and `checks` ask the first of `ports` that the pods declare.
- system: NATS
  names: [nats]
  evidence: copies
  ports: [monitor, 8222]
  copies:
    - name: streams
      httpGet: { path: '/jsz?streams=true' }
      field: account_details[*].stream_detail[*]
      groupBy: [name]
      minAvailable: Majority
      maxUnavailable: 1
  checks:
    - name: caught-up
      httpGet: { path: /healthz }
  unlock: turn on the monitoring port
  removal: set the chart value podDisruptionBudget.enabled to false
  run: NATS 2.9
  notes:
    - JetStream places streams with no regard to zones, unless servers have zone tags and `unique_tag`. With those, a whole zone goes at once.
    - Streams of one name in several accounts count as one group, which `maxUnavailable` keeps safe.

- system: Valkey and Redis clusters
  names: [valkey-cluster, redis-cluster]
  evidence: copies
  ports: [9121]
  copies:
    - name: shards
      httpGet: { path: /metrics }
      metric: redis_connected_slave_offset_bytes
      labels: { slave_state: online }
      member: slave_ip
      withAnsweringPod: true
      minAvailable: 1
    - name: primaries
      httpGet: { path: /metrics }
      metric: redis_instance_info
      labels: { role: master }
      minAvailable: Majority
  unlock: turn on the exporter, on port 9121
  removal: set the chart value pdb.create to false, and leave podDisruptionBudget empty
  run: Valkey 9.0 and Redis 8.8
  notes:
    - A primary with no disk that is back before its replica has taken over empties that replica, under any budget. Give it a disk.
    - Valkey's `shutdown-on-sigterm failover` hands over at once. Redis has no such setting.

- system: Strimzi
  labels: { strimzi.io/name: -kafka$, strimzi.io/cluster: . }
  example: { strimzi.io/name: my-cluster-kafka, strimzi.io/cluster: my-cluster }
  evidence: copies
  ports: [9404]
  copies:
    - name: partitions
      httpGet: { path: /metrics }
      metric: kafka_log_log_size
      groupBy: [topic, partition]
      maxUnavailable: 1
      timeoutSeconds: 30
  checks:
    - name: in-sync
      httpGet: { path: /metrics }
      expect: { metric: kafka_server_replicamanager_underreplicatedpartitions, max: 0 }
      timeoutSeconds: 30
  roles:
    - { name: brokers, matchLabels: { strimzi.io/broker-role: 'true' }, isAsked: true }
    - { name: controllers, matchLabels: { strimzi.io/controller-role: 'true' } }
  unlock: set metricsConfig, with Strimzi's example rules, which opens port 9404
  removal: set STRIMZI_POD_DISRUPTION_BUDGET_GENERATION=false on the operator
  notes:
    - A broker is Ready before its partitions are in sync, hence the check. Dedicated controllers may lack the metrics, so only brokers are asked.
    - For a whole zone at once, set `spec.kafka.rack.topologyKey`, and rebalance existing topics with Cruise Control's `RackAwareGoal`.
    - The operator's switch stops the PDBs of all that it manages. If you cannot use it, raise `spec.kafka.template.podDisruptionBudget.maxUnavailable`.
    - Drain Cleaner refuses these evictions, and has the operator restart the pods outside the budget. Remove it with the PDB, or leave this namespace out of a non-empty `STRIMZI_DRAIN_NAMESPACES`.
    - To hold the operator's own rolls to the budget, list its ServiceAccount in [`guardDeletes`](budgets.md#guarding-deletes). Commands need the right to get StrimziPodSets.

- system: OpenSearch and Elasticsearch
  names: [opensearch, elasticsearch]
  evidence: copies
  ports: [9200]
  copies: &shards
    - name: shards
      httpGet: { path: '/_cat/shards?format=json' }
      field: '[*]'
      groupBy: [index, shard]
      member: node
      minAvailable: 1
  checks: &green
    - name: green
      httpGet: { path: /_cluster/health }
      expect: { field: status, in: [green] }
  lockedBy: ^(OPENSEARCH_INITIAL_ADMIN|OPENSEARCH|ELASTIC|ELASTICSEARCH)_PASSWORD(_FILE)?$
  unlock: &credentials give its recipe a Secret with a user that may monitor the cluster, and apply that by hand
  removal: set the chart value maxUnavailable to null
  run: OpenSearch 2.19
  notes:
    - Green says nothing of zones. For a whole zone at once, turn on shard allocation awareness.
    - Every index needs a replica that can be assigned, or the cluster is never green.
    - 'With security on, add `scheme: HTTPS` and a [`secretName`](checks.md#credentials) to each `httpGet`.'

- system: Elastic Cloud on Kubernetes
  labels: { elasticsearch.k8s.elastic.co/cluster-name: . }
  example: { elasticsearch.k8s.elastic.co/cluster-name: my-cluster }
  evidence: copies
  ports: [9200]
  httpGet: { scheme: HTTPS, secretName: monitor }
  copies: *shards
  checks: *green
  roles:
    - { name: masters, matchLabels: { elasticsearch.k8s.elastic.co/node-master: 'true' } }
  unlock: *credentials
  notes:
    - The [Secret](checks.md#credentials) `monitor` holds the `username` and `password` of a user with the `monitor` privilege on the cluster and on all indices.
    - "The operator's PDB lets a pod go only while the cluster is green. Once the check passes, remove it with `spec.podDisruptionBudget: {}`."
    - The cluster can stay yellow in mid-upgrade. The operator's upgrades delete pods, which Zonewarden counts. Do not guard those deletes.

- system: Mimir and Loki
  names: [mimir, loki]
  example: { rollout-group: ingester }
  zoneLabel: name
  unlock: turn on zoneAwareReplication, which makes one StatefulSet a zone
  removal: set the component's podDisruptionBudget to null in Mimir's chart. Where Loki's has no switch, take it out with a Helm post-renderer
  notes:
    - Their zones are only names until each has a node selector, so the budget takes them from the pods' label. `adopt` does so for any `rollout-group` of several StatefulSets.
    - There is no check. An ingester is Ready once it is `ACTIVE` in the ring, and a stale ring entry would fail a check on `Unhealthy` members for good.
    - Keep the rollout-operator, and list its ServiceAccount in [`guardDeletes`](budgets.md#guarding-deletes). Use either its `ZoneAwarePodDisruptionBudget` or this budget.

- system: etcd
  names: [etcd]
  evidence: majority
  ports: [metrics, 2381]
  checks:
    - name: health
      httpGet: { path: /health }
  run: etcd 3.4
  notes:
    - The check asks the port of `--listen-metrics-urls`, which needs no client certificate. Do not use `/livez`, which reads only locally.

- system: ZooKeeper
  names: [zookeeper]
  evidence: majority
  run: ZooKeeper 3.8
  notes:
    - The readiness probe should ask `srvr` for a mode, since `ruok` passes outside a quorum too. Run observers as a workload of their own.

- system: MongoDB replica sets
  names: [mongodb, mongo, mongodb-community-server, percona-server-mongodb]
  evidence: majority
  run: MongoDB 8.0
  notes:
    - Each replica set needs a budget of its own, and its writes `w=majority`, the default since 5.0, except in some sets with an arbiter.
    - The recipe takes every pod to vote and to hold the data. It was not run with arbiters, or with members that have no vote.

- system: CockroachDB
  names: [cockroachdb, cockroach]
  ports: [http, 8080]
  checks:
    - name: replicated
      httpGet: { path: /_status/vars }
      expect: { metric: ranges_underreplicated, max: 0 }
      holdSeconds: 22
  unlock: start each node with a --locality that names its zone
  removal: take it out with a Helm post-renderer, since the chart has no switch
  notes:
    - "It lists no copies, so a whole zone is safe only with a `--locality` that names each node's zone. A secure cluster needs `scheme: HTTPS`."
    - The metric is refreshed slowly, hence the hold. It clears once a node is live, and not once it has caught up.

- system: CloudNativePG
  labels: { cnpg.io/cluster: ., cnpg.io/podRole: ^instance$ }
  example: { cnpg.io/cluster: my-cluster, cnpg.io/podRole: instance }
  ports: [metrics, 9187]
  checks:
    - name: lag
      httpGet: { path: /metrics }
      expect: { metric: cnpg_pg_replication_lag, max: 1 }
      holdSeconds: 30
  notes:
    - Keep the operator's PDBs. The one on the primary is what forces a switchover, and this budget only adds a wait for the standbys.
    - The lag is cached for 30 s, hence the hold. It reads 0 on a standby that is cut off.
