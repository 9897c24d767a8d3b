apiVersion: moorage/v1alpha1
kind: SchedulerConfiguration
profiles:
  - plugins:
      multiPoint:
        enabled:
          - name: Extender/carbon
            weight: 2
    pluginConfig:
      - name: Extender/carbon
        args:
          filterURL: http://127.0.0.1:8888/filter
          scoreURL: http://127.0.0.1:8888/score
          timeoutSeconds: 2
          ignorable: true
