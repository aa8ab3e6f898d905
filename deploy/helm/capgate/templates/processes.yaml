{{- $name := include "capgate.name" . }}
{{- range $component := list "serve" "worker" }}
{{- $process := get $.Values $component }}
{{- $own := dict "root" $ "process" $process }}
{{- $serves := eq $component "serve" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $component }}
  labels: {{- include "capgate.labels" $ | nindent 4 }}
spec:
  {{- if not ($process.autoscaling).enabled }}
  replicas: {{ $process.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- include "capgate.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    metadata:
      labels: {{- include "capgate.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $component }}
      annotations:
        # Settings are read at start, so a change must replace the pods.
        checksum/settings: {{ include (print $.Template.BasePath "/settings.yaml") $ | sha256sum | quote }}
        {{- with $process.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "capgate.pod" $own | nindent 6 }}
      # Past CAPGATE_SHUTDOWN_SECONDS, so that paid submits finish.
      terminationGracePeriodSeconds: {{ add $.Values.shutdownSeconds ($process.drainSeconds | default 0) 10 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "capgate.selector" $ | nindent 14 }}
              app.kubernetes.io/component: {{ $component }}
      containers:
        - name: {{ $component }}
          {{- include "capgate.container" $own | nindent 10 }}
          args: {{ $serves | ternary "[serve, --host, 0.0.0.0]" "[worker]" }}
          envFrom:
            - secretRef: {name: {{ include "capgate.secret" $ }}}
            - configMapRef: {name: {{ $name }}-settings}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          # Slow to give up: a killed process may have a paid submit open.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # Reads need only Postgres, so serve stays in the Service without Redis or S3.
          readinessProbe:
            httpGet: {path: {{ $serves | ternary "/readyz?only=postgres" "/readyz" | quote }}, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with $process.drainSeconds }}
          lifecycle:
            preStop:
              exec: {command: [sleep, {{ quote . }}]}
          {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: home, mountPath: /home/capgate}
            - {name: config, mountPath: /etc/capgate, readOnly: true}
      volumes:
        {{- range $volume := list "tmp" "home" }}
        - name: {{ $volume }}
          {{- get $.Values.volumes $volume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- end }}
        - name: config
          configMap: {name: {{ $name }}-config}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-{{ $component }}
  labels: {{- include "capgate.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  # No pod is ready while Postgres is down, and that must not stop a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "capgate.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
{{- end }}
