# The comments here are the source of values.schema.json and of docs/chart-values.md: run hack/chart-docs after a
# change. A key of descheduler or schedulerEstimator without a comment means what it means under scheduler.

# The Karmada installation to join. Install this chart into its namespace, since a pod mounts only Secrets of its own.
karmada:
  # How Karmada was installed. It picks the default Secret names, keys, Lease namespace and labels.
  # @schema {enum: [helm, karmadactl, operator, manifests]}
  installMethod: helm
  # The name of Karmada's Helm release, or of the operator's `Karmada` object.
  # @schema name
  name: karmada
  # `--karmada-version`: `auto` asks the API server, also after an upgrade of Karmada. Or name one from 1.15 to 1.19;
  # decisions follow it, so a wrong one can move workloads.
  # @schema version
  version: auto

# The namespace of the Leases in the Karmada API server. Empty means `karmada-system`, or with `karmadactl` the
# release's namespace.
# @schema optionalName
systemNamespace: ""
# The host cluster's DNS domain, for certificates from cert-manager.
# @schema name
clusterDomain: cluster.local
# The start of every name. Empty means `RELEASE-moorage`, `RELEASE` if it has that word, or `RELEASE-ALIAS`.
# @schema optionalName
fullnameOverride: ""
# More objects of the release. A string is a Helm template; a map is taken as it is.
# @schema {items: manifest}
extraObjects: []

# Shared with a parent chart.
global:
  # The registry of all three images, such as `registry.example.com/platform`.
  imageRegistry: ""
  # Pull Secrets for all pods, each a name or `{name: NAME}`.
  # @schema {items: pullSecret}
  imagePullSecrets: []
  # Labels of every object. Never part of a selector.
  # @schema scalars
  commonLabels: {}

# By default it shares the name and Lease of Karmada's scheduler, so it leads when that restarts. Start with `dryRun`.
scheduler:
  # Whether to deploy it.
  enabled: true
  # Replicas. One leads and the others stand by.
  # @schema {minimum: 0}
  replicaCount: 1
  # `--scheduler-name`: serve the policies with this `schedulerName`. Any other name runs beside Karmada's scheduler.
  # @schema {minLength: 1}
  schedulerName: default-scheduler
  # `--dry-run`: shadow mode. It compares its decisions with another scheduler's, writes nothing and takes no Lease.
  dryRun: false
  # `--preset`, of the descheduler too. `default` takes no volume, running Job or namespace away unless its owner accepts
  # that; `karmada` decides as Karmada does. Empty means `config.preset`, or else `default`.
  # @schema {enum: ["", default, karmada]}
  preset: ""
  # `--plugins`, as a list or a comma string: `*` for the defaults, `Foo` to add one, `-Foo` to remove one.
  # @schema pluginList
  plugins: []
  # `--disable-plugins`, as a list or a comma string.
  # @schema pluginList
  disablePlugins: []
  # Each a `--plugin-dir`, with a `name` and one of: `files`, source text by file name; a `configMap`; or an `image`,
  # with a `path` (default `/plugins`) and a `pullPolicy`. A plugin stays off until named.
  # @schema {items: pluginSource}
  pluginSources: []
  # Queues by name, for `TenantQueues`. Null removes one, except under `--reuse-values`.
  # @schema queues
  queues: {}
  # Its other arguments, such as `flavors`, `reclaim` and `admitUncounted`.
  # @schema queueing
  queueing: {}
  # `enabled`, and arguments of `Preemption`.
  # @schema preemption
  preemption: {}
  # Arguments of `SafeMoves`, which turn it on unless `enabled` is false.
  # @schema moves
  moves: {}
  # The `--config` file, a SchedulerConfiguration without `apiVersion` and `kind`. A change rolls the pods.
  # @schema schedulerConfig
  config: {}
  # `--feature-gates`, such as `PriorityBasedScheduling: true`.
  # @schema gates
  featureGates: {}
  # `--settle-window`: after an edit, wait this long for more, so that they make one decision. Evictions never wait.
  # @schema duration
  settleWindow: 0s
  # `--history`, of the descheduler too: record each change of targets in the annotation `moorage/history`.
  history: true
  # `--survive`: keep room for the loss of any one `region`, `zone`, `provider`, `cluster`, or value of this label.
  survive: ""
  # `--protect-priority`: the lowest priority that `survive` protects. Unset, it is 0.
  # @schema {type: [integer, "null"]}
  protectPriority: null
  # `--enable-empty-workload-propagation`.
  enableEmptyWorkloadPropagation: false
  # `--enable-scheduler-estimator`: ask each cluster's estimator what really fits on its nodes.
  enableSchedulerEstimator: false
  # `--disable-scheduler-estimator-in-pull-mode`.
  disableSchedulerEstimatorInPullMode: false
  leaderElection:
    # `--leader-elect`. Needed for more than one replica.
    enabled: true
    # The Lease's name. Empty means the one Karmada's program uses if this release serves `default-scheduler`, and
    # otherwise one derived from the scheduler's name.
    # @schema optionalName
    resourceName: ""
    # The Lease's namespace. Empty means `systemNamespace`.
    # @schema optionalName
    resourceNamespace: ""
    # `--leader-elect-lease-duration`.
    # @schema duration
    leaseDuration: 15s
    # `--leader-elect-renew-deadline`.
    # @schema duration
    renewDeadline: 10s
    # `--leader-elect-retry-period`.
    # @schema duration
    retryPeriod: 2s
  # The Secret with a kubeconfig for the Karmada API server. Empty means the one that Karmada made.
  # @schema optionalName
  kubeconfig: ""
  # Its key. Empty means the one that `karmada.installMethod` uses.
  # @schema secretKey
  kubeconfigKey: ""
  image:
    # The registry, with any path. `global.imageRegistry` replaces it. No image is published: build and push your own.
    registry: localhost
    # The repository.
    repository: moorage-scheduler
    # The tag. Empty means the chart's `appVersion`.
    tag: ""
    # A digest, which then decides what is pulled.
    # @schema {pattern: "^(sha256:[0-9a-f]{64})?$"}
    digest: ""
    # When to pull.
    # @schema {enum: [Always, IfNotPresent, Never]}
    pullPolicy: IfNotPresent
    # More pull Secrets.
    # @schema {items: pullSecret}
    pullSecrets: []
  # Replaces the image's entry point, as for a command of your own.
  # @schema {items: string}
  command: []
  # `--v`. From 4, debug lines are logged.
  # @schema {minimum: 0}
  logVerbosity: 2
  # `--logging-format`.
  # @schema {enum: [text, json]}
  loggingFormat: text
  # `--kube-api-qps`. Below 0 there is no limit. Unset, the scheduler writes as fast as the API server can take it.
  # @schema {type: [number, "null"]}
  kubeAPIQPS: null
  # `--kube-api-burst`.
  # @schema {minimum: 1}
  kubeAPIBurst: 60
  # The address to listen on. Empty means every interface; `$(POD_IP)` means the pod's own.
  bindAddress: ""
  # The port of `/metrics`.
  # @schema port
  metricsPort: 8080
  # The port of `/healthz` and `/readyz`.
  # @schema port
  healthPort: 10351
  # More flags, after the chart's own.
  # @schema {items: string}
  extraArgs: []
  # More environment variables, as in a container's `env`.
  # @schema {items: object}
  extraEnv: []
  # More volumes.
  # @schema {items: object}
  extraVolumes: []
  # Where the container mounts them.
  # @schema {items: object}
  extraVolumeMounts: []
  # More containers, as written.
  # @schema {items: container}
  extraContainers: []
  # More init containers, after those that copy plugins.
  # @schema {items: container}
  extraInitContainers: []
  # Requests and limits.
  # @schema resources
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
  # Labels of the Deployment and its pods. Never part of a selector.
  # @schema labels
  labels: {}
  # Labels of the pods alone.
  # @schema labels
  podLabels: {}
  # Annotations of the pods.
  # @schema labels
  podAnnotations: {}
  # The pods' node selector.
  # @schema labels
  nodeSelector: {}
  # The pods' affinity.
  affinity: {}
  # The pods' tolerations.
  # @schema {items: object}
  tolerations: []
  # Replaces the default, a preference for different nodes. An entry without `labelSelector` gets the pods' own.
  # @schema {items: object}
  topologySpreadConstraints: []
  # The pods' priority class.
  priorityClassName: ""
  # The Deployment's strategy. With leader election off it is always `Recreate`, so that two never run together.
  # @schema object
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 50%
  podDisruptionBudget:
    # Null makes one, except for a scheduler that replaces the operator's and is given neither bound.
    # @schema {type: [boolean, "null"]}
    enabled: null
    # Give this or `maxUnavailable`. With neither, one pod may be down at a time.
    # @schema count
    minAvailable: null
    # See `minAvailable`.
    # @schema count
    maxUnavailable: null
  # Timings laid over the liveness probe's, which restarts the program after a minute without an answer.
  # @schema probe
  livenessProbe: {}
  # Timings laid over the readiness probe's.
  # @schema probe
  readinessProbe: {}
  # Whether the pods get a token for the host cluster. Only a plugin or a credential helper could need one.
  automountServiceAccountToken: false

# The descheduler. It always uses estimators, and is given the scheduler's name, plugins and configuration.
descheduler:
  enabled: false
  replicaCount: 1
  # `--descheduling-interval`: the pause between rounds.
  # @schema duration
  deschedulingInterval: 2m
  # `--unschedulable-threshold`: how long a replica may be stuck before it is taken back.
  # @schema duration
  unschedulableThreshold: 5m
  # `--additional-kinds`: take stuck replicas back from these too, such as `StatefulSet`.
  # @schema {items: string}
  additionalKinds: []
  # `--cool-down`: how long a descheduled binding is left alone. Empty leaves it to `config` or the program's default.
  # @schema optionalDuration
  coolDown: ""
  # `--max-per-round`: the most bindings that one round changes. Null leaves it to `config` or the program's default.
  # @schema {type: [integer, "null"], minimum: 1}
  maxPerRound: null
  # `--dry-run`: report what would move, write nothing and take no Lease.
  dryRun: false
  # The `--config` file, a DeschedulerConfiguration without `apiVersion` and `kind`. A change rolls the pods.
  # Its `predictWithEstimators` follows `scheduler.enableSchedulerEstimator` unless set.
  # @schema deschedulerConfig
  config: {}
  leaderElection:
    enabled: true
    resourceName: ""
    resourceNamespace: ""
    leaseDuration: 15s
    renewDeadline: 10s
    retryPeriod: 2s
  kubeconfig: ""
  kubeconfigKey: ""
  image:
    registry: localhost
    repository: moorage-descheduler
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
    pullSecrets: []
  command: []
  logVerbosity: 2
  loggingFormat: text
  kubeAPIQPS: 40
  kubeAPIBurst: 60
  bindAddress: ""
  metricsPort: 8080
  healthPort: 10358
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  extraContainers: []
  extraInitContainers: []
  resources:
    requests:
      cpu: 50m
      memory: 256Mi
  labels: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  topologySpreadConstraints: []
  priorityClassName: ""
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 50%
  podDisruptionBudget:
    enabled: null
    minAvailable: null
    maxUnavailable: null
  livenessProbe: {}
  readinessProbe: {}
  automountServiceAccountToken: false

# The estimators, and how the scheduler and descheduler find them, whether this chart or Karmada deploys them.
schedulerEstimator:
  allMembers:
    # One estimator for the whole fleet, which reaches the members through Karmada's cluster proxy.
    enabled: false
    # Splits the fleet, or leaves members out: one estimator for each entry, a short name with a label selector for
    # Clusters, such as `eu: region in (eu-west, eu-north)`. Members that none selects can be in `memberClusters`.
    # @schema selectors
    selectors: {}
    # `--max-member-objects`: a member with more nodes, pods and workloads is given up, so that the others go on.
    # @schema {minimum: 1}
    maxMemberObjects: 250000
    # The Secret with its kubeconfig for the Karmada API server. Empty means that of Karmada's scheduler.
    # @schema optionalName
    kubeconfig: ""
    # Its key. Empty means the one that `karmada.installMethod` uses.
    # @schema secretKey
    kubeconfigKey: ""
    # Laid over `schedulerEstimator.resources`.
    # @schema resources
    resources:
      requests:
        cpu: 200m
        memory: 512Mi
  # One estimator for each entry. An entry has a `clusterName`, and may have a `replicaCount`, `resources`,
  # `extraArgs`, a `kubeconfig` (an existing Secret's name) and a `kubeconfigKey`; the last two default to
  # `<clusterName>-kubeconfig`. For the host cluster itself, `inClusterServiceAccount` names an account to use instead.
  # @schema {items: member}
  memberClusters: []
  # Replicas of each estimator.
  # @schema {minimum: 0}
  replicaCount: 1
  # `--scheduler-estimator-service-prefix`: an estimator's Service is `<servicePrefix>-<clusterName>`.
  # @schema name
  servicePrefix: karmada-scheduler-estimator
  # `--scheduler-estimator-service-namespace`. Empty means the release's.
  # @schema optionalName
  serviceNamespace: ""
  # `--scheduler-estimator-port`, and the estimators' `--server-port`.
  # @schema port
  port: 10352
  # `--scheduler-estimator-timeout`.
  # @schema duration
  timeout: 3s
  featureGates: {}
  image:
    registry: localhost
    repository: moorage-estimator
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
    pullSecrets: []
  command: []
  logVerbosity: 2
  loggingFormat: text
  kubeAPIQPS: 20
  kubeAPIBurst: 30
  bindAddress: ""
  metricsPort: 8080
  healthPort: 10351
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  extraContainers: []
  extraInitContainers: []
  resources:
    requests:
      cpu: 50m
      memory: 256Mi
  labels: {}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  topologySpreadConstraints: []
  priorityClassName: ""
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 50%
  podDisruptionBudget:
    enabled: null
    minAvailable: null
    maxUnavailable: null
  livenessProbe: {}
  readinessProbe: {}
  automountServiceAccountToken: false

# Mutual TLS between the estimators and their clients.
estimatorTLS:
  # Where certificates come from: existing Secrets, cert-manager, or nowhere (plain text).
  # @schema {enum: [secrets, cert-manager, none]}
  mode: secrets
  # Whether clients offer, and estimators require, a client certificate.
  mutual: true
  # `--insecure-skip-estimator-verify`: clients accept any certificate from an estimator.
  insecureSkipVerify: false
  scheduler:
    # With `mode: secrets`, the Secret with this program's certificate. Empty means the one that Karmada made.
    # @schema optionalName
    secretName: ""
    # The key of the CA's certificate. Empty means the one that `karmada.installMethod` uses.
    # @schema secretKey
    caKey: ""
    # The key of the certificate. Give it together with `keyKey`.
    # @schema secretKey
    certKey: ""
    # The key of the certificate's private key.
    # @schema secretKey
    keyKey: ""
  descheduler:
    secretName: ""
    caKey: ""
    certKey: ""
    keyKey: ""
  estimator:
    secretName: ""
    caKey: ""
    certKey: ""
    keyKey: ""
  certManager:
    # An issuer's `name`, `kind` and `group`; it must fill in `ca.crt`. Empty means a CA of this release's own.
    # @schema issuerRef
    issuerRef: {}
    # How long a certificate lasts.
    # @schema duration
    duration: 2160h

# The pods' account in the host cluster. It needs no rights there.
serviceAccount:
  # Whether to make it.
  create: true
  # Its name. Empty means the release's full name, or `default` when it is not made here.
  # @schema optionalName
  name: ""
  # Its annotations.
  # @schema labels
  annotations: {}

# The security context of every pod.
# @schema object
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
# The security context of every container.
# @schema object
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# NetworkPolicies that admit only this release's own pods, and the peers listed here.
networkPolicy:
  # Whether to make them.
  enabled: false
  # Peers that may read metrics. Empty means all.
  # @schema {items: object}
  metricsFrom: []
  # More peers that may call the estimators, such as Karmada's own scheduler.
  # @schema {items: object}
  estimatorFrom: []
  # Egress rules, which must reach the API servers. DNS and this release's estimators are added. Empty means no limit.
  # @schema {items: object}
  egress: []

# Objects for the Prometheus operator and Grafana.
monitoring:
  serviceMonitor:
    # Whether to make a ServiceMonitor.
    enabled: false
    # How often to scrape.
    # @schema duration
    interval: 30s
    # Its labels, by which Prometheus selects it.
    # @schema labels
    labels: {}
  prometheusRule:
    # Whether to make the alert rules. They expect the `job` label to be the Service's name.
    enabled: false
    # Its labels, by which Prometheus selects it.
    # @schema labels
    labels: {}
    # Names of alerts to leave out.
    # @schema {items: string}
    disabledAlerts: []
  dashboard:
    # Whether to make a ConfigMap with the Grafana dashboard.
    enabled: false
    # Its labels, by which Grafana's sidecar finds it.
    # @schema labels
    labels:
      grafana_dashboard: "1"
    # Its annotations.
    # @schema labels
    annotations: {}
