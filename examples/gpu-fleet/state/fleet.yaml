# Two full clusters. The students have borrowed what the others left idle.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: gpu-east}
spec: {syncMode: Push}
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements: [{groupVersion: batch/v1, resources: [{name: jobs, kind: Job}]}]
  resourceSummary:
    allocatable: {cpu: "128", memory: 1Ti, pods: "220", nvidia.com/gpu: "16"}
    allocated: {cpu: "64", memory: 256Gi, pods: "16", nvidia.com/gpu: "16"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: gpu-west}
spec: {syncMode: Push}
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements: [{groupVersion: batch/v1, resources: [{name: jobs, kind: Job}]}]
  resourceSummary:
    allocatable: {cpu: "128", memory: 1Ti, pods: "220", nvidia.com/gpu: "16"}
    allocated: {cpu: "64", memory: 256Gi, pods: "16", nvidia.com/gpu: "16"}
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: pretrain-job
  namespace: research
  labels: {clusterpropagationpolicy.karmada.io/permanent-id: gpu-jobs}
  annotations:
    policy.karmada.io/applied-placement: '{"spreadConstraints":[{"spreadByField":"cluster","minGroups":1,"maxGroups":1}],"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Aggregated"}}'
spec:
  resource: {apiVersion: batch/v1, kind: Job, namespace: research, name: pretrain}
  replicas: 8
  replicaRequirements: {resourceRequest: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}}
  schedulePriority: {priority: 100}
  placement:
    spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
  clusters: [{name: gpu-east, replicas: 8}]
status:
  lastScheduledTime: "2026-01-01T00:00:00Z"
  conditions: [{type: Scheduled, status: "True", reason: Success, lastTransitionTime: "2026-01-01T00:00:00Z"}]
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: sweep-job
  namespace: student-lab
  labels: {clusterpropagationpolicy.karmada.io/permanent-id: gpu-jobs}
  annotations:
    policy.karmada.io/applied-placement: '{"spreadConstraints":[{"spreadByField":"cluster","minGroups":1,"maxGroups":1}],"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Aggregated"}}'
spec:
  resource: {apiVersion: batch/v1, kind: Job, namespace: student-lab, name: sweep}
  replicas: 8
  replicaRequirements: {resourceRequest: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}}
  schedulePriority: {priority: 0}
  placement:
    spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
  clusters: [{name: gpu-east, replicas: 8}]
status:
  lastScheduledTime: "2026-01-01T00:00:00Z"
  conditions: [{type: Scheduled, status: "True", reason: Success, lastTransitionTime: "2026-01-01T00:00:00Z"}]
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: thesis-job
  namespace: student-lab
  labels: {clusterpropagationpolicy.karmada.io/permanent-id: gpu-jobs}
  annotations:
    policy.karmada.io/applied-placement: '{"spreadConstraints":[{"spreadByField":"cluster","minGroups":1,"maxGroups":1}],"replicaScheduling":{"replicaSchedulingType":"Divided","replicaDivisionPreference":"Aggregated"}}'
spec:
  resource: {apiVersion: batch/v1, kind: Job, namespace: student-lab, name: thesis}
  replicas: 16
  replicaRequirements: {resourceRequest: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}}
  schedulePriority: {priority: 100}
  placement:
    spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
  clusters: [{name: gpu-west, replicas: 16}]
status:
  lastScheduledTime: "2026-01-01T00:00:00Z"
  conditions: [{type: Scheduled, status: "True", reason: Success, lastTransitionTime: "2026-01-01T00:00:00Z"}]
