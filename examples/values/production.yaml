# Production: all three programs, with least-privilege kubeconfigs (docs/permissions.md), certificates from
# cert-manager, network policies and alerts.
global:
  imageRegistry: registry.example.com/platform
scheduler:
  replicaCount: 2
  enableSchedulerEstimator: true
  kubeconfig: moorage-scheduler-kubeconfig
  kubeconfigKey: kubeconfig
  loggingFormat: json
  priorityClassName: system-cluster-critical
  resources:
    requests:
      cpu: "1"
      memory: 1Gi
    limits:
      memory: 2Gi
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: DoNotSchedule
descheduler:
  enabled: true
  replicaCount: 2
  kubeconfig: moorage-descheduler-kubeconfig
  kubeconfigKey: kubeconfig
  loggingFormat: json
schedulerEstimator:
  replicaCount: 2
  loggingFormat: json
  allMembers:
    enabled: true
    kubeconfig: moorage-fleet-estimator-kubeconfig
    kubeconfigKey: kubeconfig
estimatorTLS:
  mode: cert-manager
networkPolicy:
  enabled: true
  metricsFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
monitoring:
  serviceMonitor:
    enabled: true
  prometheusRule:
    enabled: true
  dashboard:
    enabled: true
