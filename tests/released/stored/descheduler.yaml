# Every strategy and every setting. Try it first with: moorage descheduler --config config.yaml --dry-run
apiVersion: moorage/v1alpha1
kind: DeschedulerConfiguration
strategies:
  - name: UnschedulableReplicas
    additionalKinds: [StatefulSet]
  - name: ViolatedAffinity
  - name: Rebalance
    minGainPercent: 20
  - name: Drain
limits:
  coolDown: 5m
  maxPerRound: 100
  maxMoving: 5
  maxSurge: 25%
  moveDeadline: 10m
  maxShiftPercent: 25
exclude:
  namespaces: [kube-system, "payments-*"]
  workloads:
    - {namespace: shop, name: checkout, kind: Deployment}
# As the scheduler's --enable-scheduler-estimator.
predictWithEstimators: true
