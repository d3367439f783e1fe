apiVersion: v1
kind: Service
metadata:
  name: {{ include "pgfleet.name" . }}
  labels: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
spec:
  selector: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
  ports:
    - {name: postgres, port: 6432, targetPort: postgres}
    - {name: http, port: 9127, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "pgfleet.name" . }}-members
  labels: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
spec:
  clusterIP: None
  # Pods must find each other before they are ready.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
  ports:
    - {name: cluster, port: 5701, targetPort: cluster}
