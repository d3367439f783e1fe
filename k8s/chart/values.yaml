# Build and push the image first; see docs/kubernetes.md. An empty tag is the chart's appVersion.
image:
  repository: pgfleet
  tag: ""
imagePullSecrets: []

replicas: 3

# The Secret that holds userlist.txt and cluster.secret.
secretName: pgfleet

# The sections of pgbouncer.ini. A change reaches running pods by a push, all at once.
# To follow a failover without a Service that does so, list every server: host=pg-0.pg,pg-1.pg
databases:
  app: host=postgres port=5432
users: {}
applications: {}
pgbouncer:
  admin_users: admin
  auth_type: scram-sha-256
  default_pool_size: 20
  listen_backlog: 1024
  max_client_conn: 5000
  pool_mode: transaction
  query_wait_timeout: 30
  server_login_retry: 2
  stats_users: monitor
pgfleet:
  connection_budget: 40
  health_check_user: health
  # Pods use only the server that is the primary, and follow a promotion.
  target_session_attrs: primary
  # Without a CPU limit, the default would be one thread for each core of the machine.
  threads: 2

tls:
  # A Secret with tls.crt and tls.key. It turns on TLS for clients, the dashboard and the metrics.
  client:
    secretName: ""
    sslmode: require
  # A Secret with ca.crt, by which pods check PostgreSQL's certificate.
  server:
    secretName: ""
    sslmode: verify-full

# Seconds. A pod that is stopped waits for its clients to leave for `patience`, and then closes
# them between transactions within `timeout`. The pod's grace period is made to fit.
drain:
  patience: 600
  timeout: 25

# The launcher makes of this a heap of 256 MiB, and 128 MiB of direct buffers.
resources:
  requests: {cpu: "1", memory: 576Mi}
  limits: {memory: 576Mi}

# Each pod's volume, which keeps the pushed configuration. An empty class is the cluster's default.
storage:
  size: 1Gi
  className: ""

nodeSelector: {}
tolerations: []

disruptionBudget:
  enabled: true

# Closes the cluster ports to all but the fleet.
networkPolicy:
  enabled: true

# More pods share the same budget. Each adds one health connection to the server.
autoscaling:
  enabled: false
  minReplicas: 3
  maxReplicas: 8
  cpuPercent: 70

# A PodMonitor for the Prometheus Operator.
monitor:
  enabled: false
  # The Secret that holds the username and password of one of stats_users.
  secretName: pgfleet-monitor
  # With tls.client, a name in that certificate. Its Secret must then hold ca.crt too.
  serverName: ""
