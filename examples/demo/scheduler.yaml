# What hack/demo gives its scheduler: two teams that share the GPUs. Its delays are short, to be watched.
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
            - name: research
              namespaces: [research]
              guaranteed: {nvidia.com/gpu: 8}
            - name: students
              namespaces: [students]
              guaranteed: {nvidia.com/gpu: 4}
      - name: Preemption
        args: {delay: 5s, minRuntime: 0s}
