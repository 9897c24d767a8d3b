# Four made-up clusters for the recipes in docs/placements.md. Each recipe's replicas take one CPU.
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: onprem
  labels: {site: datacentre, example.com/cost: "1"}
spec: {syncMode: Push, provider: own, region: eu-west, zones: [eu-west-a]}
status:
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  apiEnablements:
    - {groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}
  resourceSummary:
    allocatable: {cpu: "6", memory: 24Gi, pods: "110"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: cloud-a
  labels: {site: cloud, example.com/cost: "3"}
spec: {syncMode: Push, provider: aws, region: eu-west, zones: [eu-west-b]}
status:
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  apiEnablements:
    - {groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}
  resourceSummary:
    allocatable: {cpu: "80", memory: 320Gi, pods: "800"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: cloud-b
  labels: {site: cloud, example.com/cost: "2"}
spec: {syncMode: Push, provider: aws, region: eu-west, zones: [eu-west-b]}
status:
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  apiEnablements:
    - {groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}
  resourceSummary:
    allocatable: {cpu: "60", memory: 240Gi, pods: "600"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: edge
  labels: {site: shop, example.com/cost: "5"}
spec: {syncMode: Push, provider: own, region: eu-north, zones: [eu-north-a]}
status:
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  apiEnablements:
    - {groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}
  resourceSummary:
    allocatable: {cpu: "2", memory: 8Gi, pods: "110"}
