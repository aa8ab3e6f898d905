{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "capgate.name" . }}
  labels: {{- include "capgate.labels" . | nindent 4 }}
    {{- with .Values.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "capgate.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      authorization:
        credentials: {name: {{ include "capgate.secret" . }}, key: CAPGATE_ADMIN_TOKEN}
{{- end }}
