# Estimators for Karmada's own scheduler, and a descheduler that verifies no certificate and offers none.
scheduler:
  enabled: false
descheduler:
  enabled: true
schedulerEstimator:
  memberClusters:
    - clusterName: "123"
estimatorTLS:
  mutual: false
  insecureSkipVerify: true
