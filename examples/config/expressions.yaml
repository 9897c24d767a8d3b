# Two rules with no code. Try them: moorage plan -f examples/fleet -f examples/workloads --config THIS_FILE
apiVersion: moorage/v1alpha1
kind: SchedulerConfiguration
profiles:
  - plugins:
      multiPoint:
        enabled:
          - name: ClusterExpression/save-gpus
          - name: ClusterExpression/prefer-aws
            weight: 2
    pluginConfig:
      - name: ClusterExpression/save-gpus
        args:
          filter: >-
            !("accelerator" in cluster.metadata.labels)
            || "nvidia.com/gpu" in binding.spec.replicaRequirements.resourceRequest
            || binding.spec.clusters.exists(target, target.name == cluster.metadata.name)
          reason: cluster(s) were kept for GPU workloads
      - name: ClusterExpression/prefer-aws
        args:
          score: 'cluster.spec.provider == "aws" ? 100 : 0'
