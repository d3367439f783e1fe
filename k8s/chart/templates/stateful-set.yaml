{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tls.client.secretName) -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "pgfleet.name" . }}
  labels: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  serviceName: {{ include "pgfleet.name" . }}-members
  # Pods start together, so each compares its stored generation with the others' before it serves.
  podManagementPolicy: Parallel
  # A pod that returns after a scale-down takes the fleet's generation, and has no use for its old one.
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Retain}
  selector:
    matchLabels: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
  template:
    metadata:
      labels: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The preStop pause, drain_patience, drain_timeout, and time to leave the fleet.
      terminationGracePeriodSeconds: {{ add 5 .Values.drain.patience .Values.drain.timeout 10 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise each mount would open the stored files, which can hold passwords, to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: {{ include "pgfleet.name" . }} }
      containers:
        - name: pgfleet
          image: {{ printf "%s:%s" .Values.image.repository (default .Chart.AppVersion .Values.image.tag) | quote }}
          args: [--drain-on-sigterm, /etc/pgfleet/config/pgbouncer.ini]
          env:
            - name: PGFLEET_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # The brackets suit IPv4 and IPv6 alike.
            - name: PGFLEET_CLUSTER_LISTEN
              value: "[$(POD_IP)]:5701"
          ports:
            - {name: postgres, containerPort: 6432}
            - {name: http, containerPort: 9127}
            - {name: cluster, containerPort: 5701}
            - {name: bus, containerPort: 5702}
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # Lets the Service stop sending new clients before the port closes.
            preStop:
              sleep: {seconds: 5}
          # The launcher divides the memory limit between the heap and direct buffers.
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/pgfleet/config, readOnly: true}
            - {name: secret, mountPath: /etc/pgfleet/secret, readOnly: true}
            - {name: state, mountPath: /var/lib/pgfleet}
            - {name: tmp, mountPath: /tmp}
            {{- range $side, $tls := .Values.tls }}
            {{- if $tls.secretName }}
            - { name: {{ $side }}-tls, mountPath: /etc/pgfleet/{{ $side }}-tls, readOnly: true }
            {{- end }}
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ include "pgfleet.name" . }} }
        # Holds userlist.txt and cluster.secret; docs/kubernetes.md makes it.
        - name: secret
          secret: { secretName: {{ .Values.secretName | quote }}, defaultMode: 0440 }
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
        {{- range $side, $tls := .Values.tls }}
        {{- with $tls.secretName }}
        - name: {{ $side }}-tls
          secret: { secretName: {{ quote . }}, defaultMode: 0440 }
        {{- end }}
        {{- end }}
  # Pushed generations and remembered timelines outlive the loss of every pod.
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.storage.size }} }
