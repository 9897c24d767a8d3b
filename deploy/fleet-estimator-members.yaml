# What `moorage estimator --all-members` may do in the members. Apply it to the Karmada API server, whose policy then
# takes it to every member, present and future. See docs/permissions.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-fleet-estimator-member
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
  name: moorage-fleet-estimator-member
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-fleet-estimator-member
subjects:
  - kind: ServiceAccount
    name: moorage-fleet-estimator
    namespace: karmada-system
---
# The proxy acts as the caller and all its groups, but Karmada lets it act only as those who may use the proxy.
# Giving the proxy to these two groups would give it to every ServiceAccount.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-fleet-estimator-groups
rules:
  - apiGroups: [""]
    resources: [groups]
    resourceNames: ["system:serviceaccounts", "system:serviceaccounts:karmada-system"]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-fleet-estimator-groups
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-fleet-estimator-groups
subjects:
  # Change the namespace if members were joined with another --cluster-namespace.
  - kind: ServiceAccount
    name: karmada-impersonator
    namespace: karmada-cluster
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: moorage-fleet-estimator
spec:
  resourceSelectors:
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: moorage-fleet-estimator-member}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, name: moorage-fleet-estimator-member}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: moorage-fleet-estimator-groups}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, name: moorage-fleet-estimator-groups}
  placement:
    # A tainted member is estimated too, for the workloads that tolerate it.
    clusterTolerations:
      - operator: Exists
