{{- $scaling := .Values.worker.autoscaling }}
{{- if $scaling.enabled }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
{{- fail "worker.autoscaling.minReplicas must not be above maxReplicas." }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "capgate.name" . }}-worker
  labels: {{- include "capgate.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ include "capgate.name" . }}-worker
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Busy workers that keep up also leave the queue empty, so let them go one at a time.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "Set worker.autoscaling.prometheusUrl to the Prometheus that scrapes the pods." $scaling.prometheusUrl | quote }}
        # Every process reports the whole gateway's depth, hence the max.
        query: sum(max by (lane) (capgate_queue_depth{namespace="{{ .Release.Namespace }}"}))
        threshold: {{ int $scaling.queueDepthPerWorker | quote }}
        # No reading is not an empty queue.
        ignoreNullValues: "false"
{{- end }}
