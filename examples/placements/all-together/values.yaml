scheduler:
  plugins: ["*", CapacityFit, ReplicaLimits, ClusterProperty, PreferHighScore]
  config:
    profiles:
      - pluginConfig:
          - name: ClusterProperty
            args: {label: example.com/cost, order: Ascending}
          - name: ReplicaLimits
            args:
              rules: [{maxReplicas: 10}]
