# `scheduler.config` of values.yaml, as a file for --config.
apiVersion: moorage/v1alpha1
kind: SchedulerConfiguration
profiles:
  - pluginConfig:
      - name: ReplicaLimits
        args:
          rules:
            - workloads: {namespaces: [shop], names: [web]}
              minReplicas: 1
            - clusters:
                labelSelector: {matchLabels: {site: cloud}}
              maxReplicas: 4
