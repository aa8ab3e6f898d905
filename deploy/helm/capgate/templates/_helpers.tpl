{{/* Short enough for the longest suffix, and for the one that KEDA puts before it. */}}
{{- define "capgate.name" -}}
{{- contains "capgate" .Release.Name | ternary .Release.Name (printf "%s-capgate" .Release.Name) | trunc 46 | trimSuffix "-" -}}
{{- end }}

{{- define "capgate.secret" -}}
{{- required "Set existingSecret to the name of a Secret with the gateway's keys: none has a default. See docs/deploying.md." .Values.existingSecret | quote -}}
{{- end }}

{{- define "capgate.selector" -}}
app.kubernetes.io/name: capgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "capgate.labels" -}}
{{ include "capgate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* What every pod has. Takes the root and one process's values. */}}
{{- define "capgate.pod" -}}
automountServiceAccountToken: false
# Kubernetes would otherwise make CAPGATE_* variables out of the names of Services.
enableServiceLinks: false
# The pause container is then process 1, and reaps what a browser or an engine leaves behind.
shareProcessNamespace: true
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {{ toJson .root.Values.seccompProfile }}
imagePullSecrets: {{ toJson .root.Values.image.pullSecrets }}
nodeSelector: {{ toJson .process.nodeSelector }}
tolerations: {{ toJson .process.tolerations }}
affinity: {{ toJson .process.affinity }}
{{- end }}

{{/* What every container has. Takes the same. */}}
{{- define "capgate.container" -}}
{{- $image := .root.Values.image -}}
{{- $repository := required "Set image.repository to where you pushed the image built from deploy/Dockerfile." $image.repository -}}
image: {{ printf "%s:%s" $repository ($image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
resources: {{ toJson .process.resources }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}
