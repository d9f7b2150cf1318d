image:
  # No image is published: point this at the one that you built and pushed.
  repository: registry.example.com/fieldguard
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., in place of the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

replicas: 2
resources:
  requests: {cpu: 100m, memory: 128Mi}
  # One process cannot use much more than one core, so this limit does not throttle it.
  limits: {cpu: "2", memory: 512Mi}

nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: fieldguard
  - topologyKey: topology.kubernetes.io/zone
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: fieldguard
# An existing class. Default: the chart makes one.
priorityClassName: ""
podAnnotations: {}
# The image names the user. One named here would be refused on OpenShift, which assigns its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}

# For a control plane that cannot reach Pod addresses, such as EKS with another CNI. Both ports must be free on the node.
hostNetwork: false
# The Pods' port for reviews. The Service stays on 8443.
port: 8443
# For probes and metrics.
httpPort: 8080

# For `fieldguard serve`.
extraArgs: []

# The policy, as a map or as text (--set-file policy=policy.yaml). With none, the ConfigMap fieldguard stays as
# it is. The chart never deletes it: to end protection, delete it with kubectl.
policy: null

tls:
  # A Secret with tls.crt, tls.key and ca.crt for fieldguard.<namespace>.svc. Default: the server runs its own CA.
  secretName: ""
clientCA:
  # A ConfigMap with ca.crt. Only callers with a client certificate from that CA are answered.
  configMapName: ""

# Custom resources that the server may read as parents, such as
#   - {apiGroups: [flink.apache.org], resources: [flinkdeployments]}
extraParents: []

follower:
  # For inherit rules with `follow: true`. `fieldguard status` prints the ClusterRole for any further type.
  enabled: false
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {cpu: "1", memory: 256Mi}

networkPolicy:
  enabled: false
  # Who may send reviews. Default: anyone, as no selector names the API server on every cluster.
  reviewsFrom: []
  # Who may read the metrics. With an empty list, nobody.
  metricsFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  apiServerPorts: [443, 6443, 8443]

reports:
  # A CronJob that publishes what `fieldguard scan` finds. Needs the CRDs of wgpolicyk8s.io or openreports.io.
  enabled: false
  schedule: "17 * * * *"
  # policyreport or openreports. Default: the first of them whose CRDs are installed.
  format: ""
  # Types to scan beside the built-in ones, such as
  #   - {apiGroups: [cert-manager.io], resources: ["*"]}
  extraResources: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {cpu: "1", memory: 512Mi}

prometheus:
  # A PodMonitor, alerts and a Grafana dashboard. Needs the Prometheus Operator's CRDs.
  enabled: false
  # For the PodMonitor and the PrometheusRule, if your Prometheus selects them by label.
  labels: {}
