# `scheduler.config` of values.yaml, as a file for --config.
apiVersion: moorage/v1alpha1
kind: SchedulerConfiguration
profiles:
  - pluginConfig:
      - name: ClusterProperty
        args: {label: example.com/cost, order: Ascending}
      - name: ReplicaLimits
        args:
          rules: [{maxReplicas: 10}]
