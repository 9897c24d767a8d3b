# The scheduler.config of values.yaml, for moorage plan and explain.
apiVersion: moorage/v1alpha1
kind: SchedulerConfiguration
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
