# k8s/render writes this file from the chart.
apiVersion: v1
kind: Service
metadata:
  name: pgfleet
  labels: { app.kubernetes.io/name: pgfleet }
spec:
  selector: { app.kubernetes.io/name: pgfleet }
  ports:
    - {name: postgres, port: 6432, targetPort: postgres}
    - {name: http, port: 9127, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: pgfleet-members
  labels: { app.kubernetes.io/name: pgfleet }
spec:
  clusterIP: None
  # Pods must find each other before they are ready.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: pgfleet }
  ports:
    - {name: cluster, port: 5701, targetPort: cluster}
