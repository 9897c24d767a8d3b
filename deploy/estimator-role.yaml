# All that an estimator needs in its member cluster. It writes nothing. See docs/permissions.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-estimator
  namespace: karmada-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-estimator
rules:
  - apiGroups: [""]
    resources: [nodes, pods, limitranges, resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [get, list, watch]
  # To see which nodes an autoscaler can add, and whether it is failing to.
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch]
  # To count devices.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims]
    verbs: [get, list, watch]
  # To follow a pod's owners up to a custom workload. Add any other kind that stands between the two.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-estimator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-estimator
subjects:
  - kind: ServiceAccount
    name: moorage-estimator
    namespace: karmada-system
