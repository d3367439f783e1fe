# k8s/render writes this file from the chart.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pgfleet
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: pgfleet }
