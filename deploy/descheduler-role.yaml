# All that the descheduler needs in the Karmada API server, in place of system:masters. See docs/permissions.md.
# A plugin that calls the API server needs its rights added.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-descheduler
  namespace: karmada-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-descheduler
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [get, list, watch, patch]
  # To put the affinity term back when a handover is undone.
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # To see whether an ExternalName Service redirects an estimator. The estimators' namespace is the host cluster's,
  # and need not exist here, so a Role cannot grant this.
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
  name: moorage-descheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-descheduler
subjects:
  - kind: ServiceAccount
    name: moorage-descheduler
    namespace: karmada-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: moorage-descheduler-election
  namespace: karmada-system
rules:
  # Kubernetes cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # With another scheduler name than default-scheduler, the chart's Lease is moorage-descheduler-NAME: add it here.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karmada-descheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: moorage-descheduler-election
  namespace: karmada-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: moorage-descheduler-election
subjects:
  - kind: ServiceAccount
    name: moorage-descheduler
    namespace: karmada-system
