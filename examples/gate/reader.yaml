# What plan, explain and snapshot read. Apply it to the Karmada API server, and bind it to the account that CI uses.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-reader
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [list]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [list]
  - apiGroups: [policy.karmada.io]
    resources:
      - propagationpolicies
      - clusterpropagationpolicies
      - overridepolicies
      - clusteroverridepolicies
      - federatedresourcequotas
    verbs: [list]
  - apiGroups: [config.karmada.io]
    resources: [resourceinterpretercustomizations, resourceinterpreterwebhookconfigurations]
    verbs: [list]
  - apiGroups: [autoscaling.karmada.io]
    resources: [federatedhpas]
    verbs: [list]
  # To see which workloads have volumes, a budget or leave to lose something. Without these, all counts as held.
  # Add your own kinds, so that their annotation moorage/may-lose can be read.
  - apiGroups: [""]
    resources: [pods, replicationcontrollers, namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, replicasets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [rollouts, workflows, cronworkflows]
    verbs: [list]
  - apiGroups:
      - apps.kruise.io
      - batch.volcano.sh
      - flink.apache.org
      - jobset.x-k8s.io
      - kubeflow.org
      - leaderworkerset.x-k8s.io
      - ray.io
      - serving.kserve.io
      - snapshot.storage.k8s.io
      - sparkoperator.k8s.io
      - trainer.kubeflow.org
    resources: ["*"]
    verbs: [list]
  # To see what a preemption may take, and who may preempt.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  # To count the devices that pods claim.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates, resourceclaims, deviceclasses]
    verbs: [list]
---
# For moorage usage, and for the queues' past. Bind it too if the scheduler has queues.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorage-reader
  namespace: karmada-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
