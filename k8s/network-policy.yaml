# k8s/render writes this file from the chart.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pgfleet
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: pgfleet }
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 6432}, {port: 9127}]
    - ports: [{port: 5701}, {port: 5702}]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: pgfleet }
