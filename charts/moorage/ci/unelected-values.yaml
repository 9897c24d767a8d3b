# One replica of each without an election, and estimators in plain text.
karmada:
  installMethod: karmadactl
scheduler:
  enableSchedulerEstimator: true
  leaderElection:
    enabled: false
descheduler:
  enabled: true
  leaderElection:
    enabled: false
schedulerEstimator:
  memberClusters:
    - clusterName: member1
estimatorTLS:
  mode: none
