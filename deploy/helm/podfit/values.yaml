image:
  # Required. No image is published: build the repository's Dockerfile, and push it.
  repository: ""
  # The chart's appVersion by default. Quote one that looks like a number: YAML reads 1.10 as 1.1, and 010 as 8.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret in the release's namespace, with the keys DATABASE_URL, REDIS_URL and PODFIT_SECRET_KEY. It may also have
# PODFIT_OIDC_CLIENT_SECRET, PODFIT_METRICS_TOKEN and PODFIT_WEBHOOK_URL.
existingSecret: podfit

# The address that people open. The default suits kubectl port-forward.
url: http://127.0.0.1:8000

# Environment variables for every process, such as PODFIT_OIDC_ISSUER. See docs/settings.md.
settings:
  PODFIT_LOG_FORMAT: json

clusters:
  # Read the cluster that podfit runs in, under the name in-cluster. Without it, no ClusterRole is made.
  local: true
  # A Secret with a kubeconfig under the key config, and the files that it names beside it.
  kubeconfigSecret: ""
  # Which of that kubeconfig's contexts to read.
  contexts: ["*"]

# Your own taints: entries with key, owner, meaning, remedy and runbook.
taintCatalogue: []

# Its host and path are those of url.
ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecret: ""

serviceAccount:
  # Of the account that workers and followers run as, for a cloud's workload identity.
  annotations: {}

# Memory grows with the clusters that a process holds, so none has a limit until you set one.
web:
  replicas: 1
  resources:
    requests: {cpu: 200m, memory: 512Mi}
worker:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
# Followers share the clusters evenly, and take over from one that dies.
follower:
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
beat:
  resources:
    requests: {cpu: 10m, memory: 128Mi}
migrate:
  resources:
    requests: {cpu: 100m, memory: 128Mi}

# For every pod.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# Set these to null where the platform assigns them, as OpenShift does.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
# For a private certificate authority, for instance.
extraVolumes: []
extraVolumeMounts: []

# Make only the reader's account, role and token. deploy/remote-cluster/add-cluster uses this.
readerOnly: false
