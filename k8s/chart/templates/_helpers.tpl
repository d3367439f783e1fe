{{- /* The name of the release's objects, and the label by which they select its pods. */}}
{{- define "pgfleet.name" -}}
{{- $name := ternary .Release.Name (printf "%s-pgfleet" .Release.Name) (contains "pgfleet" .Release.Name) -}}
{{- $name | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- /* Writes a map as lines of an ini file. Helm would print a million as 1e+06, and YAML reads `on` as true. */}}
{{- define "pgfleet.lines" -}}
{{- range $key, $value := . }}
{{- if kindIs "bool" $value }}
{{ $key }} = {{ ternary "on" "off" $value }}
{{- else if kindIs "float64" $value }}
{{ $key }} = {{ toJson $value }}
{{- else if not (kindIs "invalid" $value) }}
{{ $key }} = {{ $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "pgfleet.ini" -}}
[databases]
{{- include "pgfleet.lines" .Values.databases }}
{{- range $section, $entries := pick .Values "users" "applications" }}
{{- with $entries }}

[{{ $section }}]
{{- include "pgfleet.lines" . }}
{{- end }}
{{- end }}

[pgbouncer]
listen_addr = *
listen_port = 6432
auth_file = /etc/pgfleet/secret/userlist.txt
{{- if .Values.tls.client.secretName }}
client_tls_sslmode = {{ .Values.tls.client.sslmode }}
client_tls_cert_file = /etc/pgfleet/client-tls/tls.crt
client_tls_key_file = /etc/pgfleet/client-tls/tls.key
{{- end }}
{{- if .Values.tls.server.secretName }}
server_tls_sslmode = {{ .Values.tls.server.sslmode }}
server_tls_ca_file = /etc/pgfleet/server-tls/ca.crt
{{- end }}
{{- include "pgfleet.lines" .Values.pgbouncer }}

[pgfleet]
; Each pod puts its own address in place of this one, through PGFLEET_CLUSTER_LISTEN.
cluster_listen = 127.0.0.1:5701
cluster_dns = {{ include "pgfleet.name" . }}-members
cluster_secret_file = /etc/pgfleet/secret/cluster.secret
state_dir = /var/lib/pgfleet/state
watch_files = push
http_listen = 0.0.0.0:9127
{{- if .Values.tls.client.secretName }}
http_tls_cert_file = /etc/pgfleet/client-tls/tls.crt
http_tls_key_file = /etc/pgfleet/client-tls/tls.key
{{- end }}
; The pods' terminationGracePeriodSeconds must be 15 more than these two together.
drain_patience = {{ int .Values.drain.patience }}
drain_timeout = {{ int .Values.drain.timeout }}
{{- include "pgfleet.lines" .Values.pgfleet }}
{{- end }}
