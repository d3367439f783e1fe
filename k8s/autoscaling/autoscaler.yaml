# k8s/render writes this file from the chart.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: pgfleet
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: pgfleet }
  minReplicas: 3
  # More pods share the same budget. Each adds one health connection to the server.
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
