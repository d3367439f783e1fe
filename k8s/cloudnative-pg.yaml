# A CloudNativePG Pooler whose three pods form one fleet. See docs/kubernetes.md for the Secret.
apiVersion: postgresql.cnpg.io/v1
kind: Pooler
metadata:
  name: pool
spec:
  cluster: {name: db}
  type: rw
  instances: 3
  pgbouncer:
    image: pgfleet:0.3.0
    poolMode: transaction
    parameters: {max_client_conn: "5000", default_pool_size: "20"}
  template:
    spec:
      # drain_patience, drain_timeout, and time to leave the fleet.
      terminationGracePeriodSeconds: 640
      containers:
        - name: pgbouncer
          # The operator allows no [pgfleet] section, so those settings come from the environment.
          env:
            - name: PGFLEET_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: PGFLEET_CLUSTER_LISTEN, value: "[$(POD_IP)]:5701"}
            - {name: PGFLEET_CLUSTER_DNS, value: pool-members}
            - name: PGFLEET_CLUSTER_SECRET
              valueFrom: {secretKeyRef: {name: pool-fleet, key: cluster.secret}}
            - {name: PGFLEET_CONNECTION_BUDGET, value: "40"}
            - {name: PGFLEET_DRAIN_PATIENCE, value: "600"}
            - {name: PGFLEET_THREADS, value: "2"}
          # The operator's own process shares this container.
          resources:
            requests: {cpu: "1", memory: 768Mi}
            limits: {memory: 768Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: pool-members
spec:
  clusterIP: None
  # Pods must find each other before they are ready.
  publishNotReadyAddresses: true
  selector: {cnpg.io/poolerName: pool}
  ports:
    - {name: cluster, port: 5701}
