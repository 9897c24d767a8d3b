scheduler:
  plugins: ["*", ClusterProperty, PreferHighScore]
  config:
    profiles:
      - pluginConfig:
          - name: ClusterProperty
            args: {label: example.com/cost, order: Ascending}
