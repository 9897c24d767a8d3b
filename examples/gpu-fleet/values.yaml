# Chart values for a GPU fleet that three teams share. See docs/gpu-fleet.md.
scheduler:
  # Karmada's default resource models have no GPUs.
  featureGates: {CustomizedClusterResourceModeling: false}
  queues:
    serving:
      namespaces: [serving]
      guaranteed: {nvidia.com/gpu: 8}
    research:
      namespaces: [research, research-*]
      guaranteed: {nvidia.com/gpu: 16}
      weight: 2
    students:
      namespaces: [student-*]
      guaranteed: {nvidia.com/gpu: 4}
      limit: {nvidia.com/gpu: 24}
    default:
      limit: {nvidia.com/gpu: 2}
  preemption:
    enabled: true
    delay: 30s
    minRuntime: 10m
    neverVictims: {namespaces: [serving]}
monitoring:
  prometheusRule:
    # A busy queue always has a binding that waits.
    disabledAlerts: [MoorageBindingsUnplaced]
