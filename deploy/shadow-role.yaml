# For a scheduler in shadow mode, in the Karmada API server: with this account it could not write if it tried.
# See docs/permissions.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-shadow
  namespace: karmada-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-shadow
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  # To see which workloads have volumes, a budget or leave to lose something. Without these, nothing is taken away.
  # Add your own kinds, so that their annotation moorage/may-lose can be read.
  - apiGroups: [""]
    resources: [pods, replicationcontrollers, namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, replicasets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts, workflows, cronworkflows]
    verbs: [get, list, watch]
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
    verbs: [get, list, watch]
  # To see what a preemption may take, and who may preempt.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  # To count the devices that pods claim.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates, resourceclaims, deviceclasses]
    verbs: [get, list, watch]
  - apiGroups: [policy.karmada.io]
    resources: [propagationpolicies, clusterpropagationpolicies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-shadow
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-shadow
subjects:
  - kind: ServiceAccount
    name: moorage-shadow
    namespace: karmada-system
