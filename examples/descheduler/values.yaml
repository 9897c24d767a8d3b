# Chart values for a fleet without estimators: workloads follow their policies, and return after an outage.
descheduler:
  enabled: true
  # Read what it would do in its log, then remove this line.
  dryRun: true
  config:
    strategies:
      - name: ViolatedAffinity
      - name: Rebalance
    limits:
      maxMoving: 2
    exclude:
      namespaces: [kube-system]
