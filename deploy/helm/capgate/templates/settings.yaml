{{- range $name, $_ := .Values.settings }}
{{- if regexMatch "^CAPGATE_(DATABASE_URL|REDIS_URL|S3_ACCESS_KEY|S3_SECRET_KEY|ADMIN_TOKEN|SECRET_KEY|OTHER_SECRET_KEY)$" $name }}
{{- fail (printf "Put %s in the Secret that existingSecret names, not in settings." $name) }}
{{- else if regexMatch "^CAPGATE_(PUBLIC_URL|PAGES_DOMAIN|SHUTDOWN_SECONDS|CONFIG|WORKER_HOST|WORKER_PORT)$" $name }}
{{- fail (printf "The chart sets %s itself, so take it out of settings. See values.yaml." $name) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "capgate.name" . }}-settings
  labels: {{- include "capgate.labels" . | nindent 4 }}
data:
  CAPGATE_PUBLIC_URL: {{ required "Set publicUrl, such as https://capgate.example.com." .Values.publicUrl | quote }}
  CAPGATE_PAGES_DOMAIN: {{ required "Set pagesDomain, such as pages.example.net." .Values.pagesDomain | quote }}
  CAPGATE_SHUTDOWN_SECONDS: {{ int .Values.shutdownSeconds | quote }}
  CAPGATE_CONFIG: /etc/capgate/capgate.toml
  CAPGATE_WORKER_HOST: 0.0.0.0
  CAPGATE_WORKER_PORT: "8000"
  {{- /* Through JSON, or a large number would come out as 1e+07. */}}
  {{- range $name, $value := .Values.settings }}
  {{ quote $name }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "capgate.name" . }}-config
  labels: {{- include "capgate.labels" . | nindent 4 }}
data:
  capgate.toml: {{ toJson .Values.config }}
