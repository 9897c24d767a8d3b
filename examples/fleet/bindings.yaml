# Bindings as Karmada makes them from workloads and policies, waiting for a scheduler.
# A scheduler only takes bindings that carry a policy's permanent-id label.
---
# Split over production by the room that each cluster has.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: api-deployment
  namespace: default
  labels: {propagationpolicy.karmada.io/permanent-id: example}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: default, name: api, uid: 3f0c2a54-6d1e-4b7a-9c35-0a8e51d7b201}
  replicas: 20
  replicaRequirements:
    resourceRequest: {cpu: "1", memory: 2Gi}
  placement:
    clusterAffinity:
      labelSelector:
        matchLabels: {env: prod}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference: {dynamicWeight: AvailableReplicas}
---
# A full copy in every cluster whose taints allow it.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: ingress-deployment
  namespace: default
  labels: {propagationpolicy.karmada.io/permanent-id: example}
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: default, name: ingress, uid: 8b7d4e19-2c60-4f83-a1d2-5e94c3f6a702}
  replicas: 2
  replicaRequirements:
    resourceRequest: {cpu: 500m, memory: 512Mi}
  placement:
    replicaScheduling: {replicaSchedulingType: Duplicated}
---
# Packed into as few clusters as will do: on spot machines if they have room, otherwise in production.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: transcode-job
  namespace: default
  labels: {propagationpolicy.karmada.io/permanent-id: example}
spec:
  resource: {apiVersion: batch/v1, kind: Job, namespace: default, name: transcode, uid: c51e9a07-74b8-4d26-b3f0-6d27e8a1c403}
  replicas: 16
  replicaRequirements:
    resourceRequest: {cpu: "2", memory: 3Gi}
  placement:
    clusterAffinities:
      - affinityName: spot
        clusterNames: [spot]
      - affinityName: production
        labelSelector:
          matchLabels: {env: prod}
    clusterTolerations:
      - {key: spot, operator: Exists, effect: NoSchedule}
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
