# docs/deploying.md explains the chart. The first four values have no default.

# A Secret in the release's namespace. Each key becomes a variable of serve and worker, so vendors' keys go there too.
existingSecret: ""
# The start of every link, such as https://capgate.example.com. Its host is the ingress's.
publicUrl: ""
# Each site gets a host under it, such as pages.example.net.
pagesDomain: ""
image:
  # Where you pushed the image built from deploy/Dockerfile.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Variables that are not secret, such as CAPGATE_S3_BUCKET. See docs/settings.md.
settings: {}
# The TOML file of your own providers and models. See docs/providers.md.
config: ""
# How long a stopping process lets open work finish. Keep it above CAPGATE_VENDOR_TIMEOUT_SECONDS.
shutdownSeconds: 330

# Each pod's writable folders. Either takes any volume source; without one it is an emptyDir.
volumes:
  tmp: {}
  # Holds the models' cache. A ReadWriteMany claim spares each new pod the download.
  home: {}
# Chromium's sandbox needs a profile that allows user namespaces. See docs/browser.md.
seccompProfile:
  type: RuntimeDefault

serve:
  replicas: 2
  # How long a stopping pod still takes requests, while the ingress learns that it is going.
  drainSeconds: 10
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  # Not used with autoscaling.
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Needs KEDA, and a Prometheus that scrapes the pods and labels them with their namespace.
  autoscaling:
    enabled: false
    prometheusUrl: ""
    minReplicas: 2
    maxReplicas: 10
    # One worker is asked for per this many messages that are due and not taken.
    queueDepthPerWorker: 32

migrate:
  deadlineSeconds: 1800
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

ingress:
  enabled: false
  className: ""
  # Have the controller wait over 50 s for an answer, take bodies as large as an upload, and buffer neither.
  annotations: {}
  # Secrets with the certificates for publicUrl's host and for *.pagesDomain.
  apiTlsSecret: ""
  pagesTlsSecret: ""

# Needs the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
