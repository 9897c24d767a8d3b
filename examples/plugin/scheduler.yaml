apiVersion: moorage/v1alpha1
kind: SchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
    plugins:
      multiPoint:
        enabled:
          - name: ArrivalPacing
            weight: 3
          - name: ChangeFreeze
    pluginConfig:
      - name: ArrivalPacing
        args:
          maxArrivals: 2
          windowSeconds: 300
