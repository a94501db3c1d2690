# The chart makes no secret, so rendering it twice gives the same manifests. See docs/deploying.md for the Secrets.

image:
  # Where you pushed the result of `make image`.
  repository: hookwharf
  # Empty is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

database:
  # An existing Secret, and its key that holds the PostgreSQL URL.
  secret: hookwharf-database
  key: url
  # A direct URL for migrations, if the one above leads through a pooler. Empty is the one above.
  migrationSecret: ""
  migrationKey: ""

credentials:
  # An existing Secret with the three keys that `hookwharf credentials` prints. Each service gets only those it needs.
  secret: hookwharf-credentials

# Mutual TLS for gRPC.
tls:
  enabled: true
  # Secrets with tls.crt, tls.key and ca.crt: for registration and the materializer, and for the gateway and the sender.
  serverSecret: hookwharf-server-tls
  clientSecret: hookwharf-client-tls
  # The DNS name in the servers' certificate.
  serverName: hookwharf
  # With an issuer (name, kind), cert-manager makes and renews the two Secrets.
  issuerRef: {}

# Private networks that webhooks may reach, as CIDRs. They are also opened in the sender's network policy.
egress:
  allow: []
  teamAllow: []

# How browsers reach the gateway. Empty is the ingress's address, if there is one.
publicURL: ""

# More variables for every service, such as HOOKWHARF_LOG_LEVEL or OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

# How long a stopping pod may spend on the deliveries under way.
shutdownSeconds: 90

# Each service takes these too: env (a map), extraEnv, volumes, volumeMounts, podAnnotations, nodeSelector, tolerations,
# affinity and priorityClassName.
gateway:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 128Mi}
    limits: {memory: 512Mi}
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70}
registration:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 4, cpuPercent: 70}
materializer:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 512Mi}
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 4, cpuPercent: 70}
sender:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 512Mi}
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70}

migration:
  enabled: true
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# The gateway's.
service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Each of these lists holds NetworkPolicy peers.
  # Who may call the gateway. Empty is anyone.
  gatewayFrom: []
  # Applications that call gRPC directly. Empty is none.
  grpcFrom: []
  # Who may scrape metrics.
  metricsFrom:
    - namespaceSelector: {}
  database:
    # Empty is any address.
    to: []
    # Senders reach no address on these ports.
    ports: [5432, 6432]
  # Egress rules added for every service, as for a telemetry collector or an egress proxy.
  extraEgress: []

# These need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
