# One process, two schedulers. A policy with `schedulerName: europe` gets the second.
apiVersion: moorage/v1alpha1
kind: SchedulerConfiguration
leaderElection:
  leaseDuration: 30s
  renewDeadline: 20s
clientConnection:
  qps: 100
  burst: 200
profiles:
  - schedulerName: default-scheduler
  - schedulerName: europe
    plugins:
      filter:
        enabled:
          - name: ClusterExpression
    pluginConfig:
      - name: ClusterExpression
        args:
          filter: cluster.spec.region.startsWith("eu-")
          reason: cluster(s) were outside Europe
