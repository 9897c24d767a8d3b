# Staging: in place of Karmada's scheduler, with estimators, and a descheduler that only says what it would do.
global:
  imageRegistry: registry.example.com/platform
scheduler:
  replicaCount: 2
  enableSchedulerEstimator: true
  loggingFormat: json
descheduler:
  enabled: true
  dryRun: true
  deschedulingInterval: 30s
  unschedulableThreshold: 1m
  loggingFormat: json
schedulerEstimator:
  # Not Karmada's prefix, so that these can run while its own estimators are still there.
  servicePrefix: moorage-estimator
  loggingFormat: json
  memberClusters:
    # Not Karmada's CLUSTER-kubeconfig Secrets, which go when its estimators do. See docs/permissions.md.
    - {clusterName: staging-eu, kubeconfig: staging-eu-estimator, kubeconfigKey: kubeconfig}
    - {clusterName: staging-us, kubeconfig: staging-us-estimator, kubeconfigKey: kubeconfig}
