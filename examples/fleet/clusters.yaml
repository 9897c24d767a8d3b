# Six made-up member clusters in four regions, cut down to the fields that scheduling reads.
# `kubectl get clusters -o yaml` or `moorage snapshot` gives the same for your own fleet.
---
# Production, the largest cluster.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: us-east
  labels: {env: prod}
spec:
  syncMode: Pull
  provider: aws
  region: us-east
  zones: [us-east-a, us-east-b]
status:
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}]
  resourceSummary:
    allocatable: {cpu: "160", memory: 640Gi, pods: "1100"}
    allocated: {cpu: "68", memory: 250Gi, pods: "310"}
---
# Production, with the fleet's only GPUs.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: us-west
  labels: {env: prod, accelerator: gpu}
spec:
  syncMode: Pull
  provider: gcp
  region: us-west
  zones: [us-west-a, us-west-b]
status:
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}]
  resourceSummary:
    allocatable: {cpu: "96", memory: 384Gi, pods: "660", nvidia.com/gpu: "16"}
    allocated: {cpu: "34", memory: 120Gi, pods: "150", nvidia.com/gpu: "4"}
---
# Production in Europe.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: eu-west-1
  labels: {env: prod, data-residency: eu}
spec:
  syncMode: Pull
  provider: aws
  region: eu-west
  zones: [eu-west-a, eu-west-b]
status:
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}]
  resourceSummary:
    allocatable: {cpu: "96", memory: 384Gi, pods: "660"}
    allocated: {cpu: "41", memory: 150Gi, pods: "190"}
---
# A second, smaller cluster in the same region.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: eu-west-2
  labels: {env: prod, data-residency: eu}
spec:
  syncMode: Pull
  provider: azure
  region: eu-west
  zones: [eu-west-a, eu-west-b]
status:
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}]
  resourceSummary:
    allocatable: {cpu: "48", memory: 192Gi, pods: "330"}
    allocated: {cpu: "14", memory: 52Gi, pods: "70"}
---
# Production in a second European region.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: eu-north
  labels: {env: prod, data-residency: eu}
spec:
  syncMode: Pull
  provider: gcp
  region: eu-north
  zones: [eu-north-a, eu-north-b]
status:
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}]
  resourceSummary:
    allocatable: {cpu: "64", memory: 256Gi, pods: "440"}
    allocated: {cpu: "27", memory: 96Gi, pods: "120"}
---
# Cheap machines that may vanish. Only what tolerates the taint runs here.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: spot
  labels: {env: batch}
spec:
  syncMode: Pull
  provider: aws
  region: us-east
  zones: [us-east-a, us-east-b]
  taints:
    - {key: spot, value: "true", effect: NoSchedule}
status:
  conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
  apiEnablements:
    - groupVersion: v1
      resources: [{name: configmaps, kind: ConfigMap}, {name: services, kind: Service}]
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}, {name: statefulsets, kind: StatefulSet}]
    - groupVersion: batch/v1
      resources: [{name: jobs, kind: Job}]
  resourceSummary:
    allocatable: {cpu: "64", memory: 128Gi, pods: "440"}
    allocated: {cpu: "6", memory: 10Gi, pods: "20"}
