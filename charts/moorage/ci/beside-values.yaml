# Beside the programs of a Karmada installed from its manifests, asking its estimators.
karmada:
  installMethod: manifests
scheduler:
  schedulerName: Batch_Jobs
  plugins: "*, -ClusterLocality"
  enableSchedulerEstimator: true
descheduler:
  enabled: true
