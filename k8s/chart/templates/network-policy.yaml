{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "pgfleet.name" . }}
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 6432}, {port: 9127}]
    - ports: [{port: 5701}, {port: 5702}]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
{{- end }}
