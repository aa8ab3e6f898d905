apiVersion: v1
kind: Service
metadata:
  name: {{ include "capgate.name" . }}
  labels: {{- include "capgate.labels" . | nindent 4 }}
spec:
  selector: {{- include "capgate.selector" . | nindent 4 }}
    app.kubernetes.io/component: serve
  ports:
    - {name: http, port: 80, targetPort: http}
