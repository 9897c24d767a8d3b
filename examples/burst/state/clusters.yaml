# A data centre with 20 free cores, and a cloud cluster that adds nodes for pending pods.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: own}
spec: {syncMode: Push}
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements: [{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}]
  resourceSummary:
    allocatable: {cpu: "64", memory: 256Gi, pods: "440"}
    allocated: {cpu: "44", memory: 120Gi, pods: "60"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: cloud
  annotations:
    moorage/node-pools: |
      - name: general
        node: {cpu: 8, memory: 32Gi}
        minNodes: 1
        maxNodes: 12
spec: {syncMode: Push}
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements: [{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}]
  resourceSummary:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
    allocated: {cpu: "6", memory: 8Gi, pods: "12"}
