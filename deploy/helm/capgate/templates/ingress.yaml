{{- if .Values.ingress.enabled }}
{{- $api := (urlParse .Values.publicUrl).hostname }}
{{- $pages := printf "*.%s" .Values.pagesDomain }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "capgate.name" . }}
  labels: {{- include "capgate.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    {{- with .Values.ingress.apiTlsSecret }}
    - {hosts: [{{ quote $api }}], secretName: {{ quote . }}}
    {{- end }}
    {{- with .Values.ingress.pagesTlsSecret }}
    - {hosts: [{{ quote $pages }}], secretName: {{ quote . }}}
    {{- end }}
  rules:
    {{- range list $api $pages }}
    - host: {{ quote . }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "capgate.name" $ }}
                port: {name: http}
    {{- end }}
{{- end }}
