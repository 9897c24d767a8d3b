scheduler:
  plugins: ["*", ReplicaLimits]
  config:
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
