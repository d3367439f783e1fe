# k8s/render writes this file from the chart.
# For the Prometheus Operator. The Secret holds the login of one of stats_users.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: pgfleet
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: pgfleet }
  podMetricsEndpoints:
    - port: http
      path: /metrics
      basicAuth:
        username: { name: "pgfleet-monitor", key: username }
        password: { name: "pgfleet-monitor", key: password }
