# Chart values for a GPU fleet that three teams share. See docs/gpu-fleet.md.
scheduler:
  # Karmada's default resource models have no GPUs.
  featureGates: {CustomizedClusterResourceModeling: false}
  config:
    profiles:
      - plugins:
          multiPoint:
            enabled: [{name: TenantQueues}, {name: Preemption}]
        pluginConfig:
          - name: TenantQueues
            args:
              queues:
                - name: serving
                  namespaces: [serving]
                  guaranteed: {nvidia.com/gpu: 8}
                - name: research
                  namespaces: [research, research-*]
                  guaranteed: {nvidia.com/gpu: 16}
                  weight: 2
                - name: students
                  namespaces: [student-*]
                  guaranteed: {nvidia.com/gpu: 4}
                  limit: {nvidia.com/gpu: 24}
                - name: default
                  limit: {nvidia.com/gpu: 2}
          - name: Preemption
            args:
              delay: 30s
              minRuntime: 10m
              neverVictims: {namespaces: [serving]}
schedulerEstimator:
  # If you deploy estimators, they need this to deduct recent placements and claims.
  featureGates: {SchedulingOvercommitProtection: true}
monitoring:
  prometheusRule:
    # A busy queue always has a binding that waits.
    disabledAlerts: [MoorageBindingsUnplaced]
