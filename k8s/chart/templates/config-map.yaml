apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pgfleet.name" . }}
data:
  pgbouncer.ini: |
    {{- include "pgfleet.ini" . | nindent 4 }}
