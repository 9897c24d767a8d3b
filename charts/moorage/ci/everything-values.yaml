# Every optional part at once.
karmada:
  installMethod: operator
  name: prod
global:
  imageRegistry: registry.example.com/platform
  imagePullSecrets: [registry]
  commonLabels:
    team: platform
scheduler:
  replicaCount: 3
  survive: region
  protectPriority: 1000
  enableSchedulerEstimator: true
  disableSchedulerEstimatorInPullMode: true
  enableEmptyWorkloadPropagation: true
  plugins: ["*", "-ClusterLocality"]
  disablePlugins: ClusterEviction
  pluginSources:
    - name: from-image
      image: registry.example.com/platform/plugins:1.0.0
    - name: from-config-map
      configMap: plugins
  config:
    profiles:
      - schedulerName: default-scheduler
      - schedulerName: batch
        plugins:
          score:
            enabled:
              - name: ClusterLocality
                weight: 5
  featureGates:
    AllAlpha: true
    WorkloadAffinity: false
  leaderElection:
    leaseDuration: 1m
    renewDeadline: 40s
    retryPeriod: 5s
  loggingFormat: json
  logVerbosity: 4
  kubeAPIQPS: 1000000
  kubeAPIBurst: 2000000
  bindAddress: $(POD_IP)
  extraArgs:
    - --rate-limiter-max-delay=1m
  extraEnv:
    - name: TZ
      value: UTC
  extraVolumes:
    - name: extra
      emptyDir: {}
  extraVolumeMounts:
    - name: extra
      mountPath: /extra
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
  podDisruptionBudget:
    minAvailable: 50%
descheduler:
  enabled: true
  replicaCount: 2
  deschedulingInterval: 30s
  unschedulableThreshold: 1m30s
  additionalKinds: [StatefulSet]
  coolDown: 10m
  config:
    strategies:
      - name: UnschedulableReplicas
      - name: ViolatedAffinity
    limits:
      maxPerRound: 7
schedulerEstimator:
  servicePrefix: estimator
  port: 9443
  timeout: 500ms
  bindAddress: $(POD_IP)
  featureGates:
    ResourceQuotaEstimate: true
  memberClusters:
    - clusterName: eu-1
      replicaCount: 2
      kubeconfig: eu-1-estimator
      kubeconfigKey: kubeconfig
      extraArgs: [--kube-api-qps=5]
    - clusterName: host
      inClusterServiceAccount: moorage-estimator
      resources:
        requests:
          memory: 1Gi
estimatorTLS:
  mode: cert-manager
networkPolicy:
  enabled: true
  metricsFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  egress:
    - ports:
        - port: 5443
        - port: 6443
monitoring:
  serviceMonitor:
    enabled: true
  prometheusRule:
    enabled: true
  dashboard:
    enabled: true
