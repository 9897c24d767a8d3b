# For plugins that read workloads' and namespaces' labels, in the Karmada API server. Keep the rules equal to
# `metadataOf` in the scheduler's configuration. Only metadata is fetched, but Kubernetes has no right for just that:
# this role can read these objects whole. See docs/permissions.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-metadata
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-metadata
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-metadata
subjects:
  - {kind: ServiceAccount, name: moorage-scheduler, namespace: karmada-system}
  - {kind: ServiceAccount, name: moorage-descheduler, namespace: karmada-system}
  - {kind: ServiceAccount, name: moorage-shadow, namespace: karmada-system}
  - {kind: ServiceAccount, name: moorage-drain, namespace: karmada-system}
