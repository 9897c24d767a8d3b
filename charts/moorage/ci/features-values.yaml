# What moves or stops workloads, on an older Karmada, with a plugin written in the values and containers of one's own.
karmada:
  version: v1.17.5
global:
  imagePullSecrets: [{name: registry}]
extraObjects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: prices}
    data: {eu-west: "0.04"}
scheduler:
  preset: default
  settleWindow: 1500ms
  history: false
  plugins: ["*", SkipFrozen]
  pluginSources:
    - name: ours
      files:
        skip_frozen.py: |
          import moorage


          class SkipFrozen(moorage.Plugin):
              def filter(self, cycle, cluster):
                  return "cluster(s) were frozen" if "frozen" in cluster.labels else None
  config:
    metadataOf: [{apiVersion: v1, kind: Namespace}]
  moves: {maxSurge: 2, deadline: 5m}
  queues:
    research: {namespaces: [research], guaranteed: {nvidia.com/gpu: 8}}
  queueing: {gatherIn: 50}
  preemption: {enabled: true, delay: 45s}
  extraInitContainers:
    - name: wait
      image: registry.example.com/platform/wait:1.0.0
      securityContext: &restricted
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
  extraContainers:
    - name: extender
      image: registry.example.com/platform/extender:1.0.0
      securityContext: *restricted
descheduler:
  enabled: true
  maxPerRound: 3
  config:
    strategies: [{name: Drain}, {name: Rebalance, minGainPercent: 10}]
    limits: {maxSurge: 50%, moveDeadline: 20m}
