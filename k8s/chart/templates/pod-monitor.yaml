{{- if .Values.monitor.enabled }}
# For the Prometheus Operator. The Secret holds the login of one of stats_users.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "pgfleet.name" . }}
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
  podMetricsEndpoints:
    - port: http
      path: /metrics
      basicAuth:
        username: { name: {{ .Values.monitor.secretName | quote }}, key: username }
        password: { name: {{ .Values.monitor.secretName | quote }}, key: password }
      {{- with .Values.tls.client.secretName }}
      scheme: https
      tlsConfig:
        serverName: {{ required "monitor.serverName must be a name in the certificate" $.Values.monitor.serverName | quote }}
        ca:
          secret: { name: {{ quote . }}, key: ca.crt }
      {{- end }}
{{- end }}
