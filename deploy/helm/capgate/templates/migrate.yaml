{{- $own := dict "root" . "process" .Values.migrate -}}
# On a first install this runs before anything else of the release exists, so it may name only your Secret.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "capgate.name" . }}-migrate
  labels: {{- include "capgate.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # One that failed stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  activeDeadlineSeconds: {{ int .Values.migrate.deadlineSeconds }}
  template:
    metadata:
      labels: {{- include "capgate.labels" . | nindent 8 }}
        app.kubernetes.io/component: migrate
      annotations: {{ toJson .Values.migrate.podAnnotations }}
    spec:
      {{- include "capgate.pod" $own | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "capgate.container" $own | nindent 10 }}
          args: [migrate]
          env:
            - name: CAPGATE_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ include "capgate.secret" . }}, key: CAPGATE_DATABASE_URL}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
