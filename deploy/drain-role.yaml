# All that `moorage drain` needs in the Karmada API server. See docs/permissions.md.
# Bind the role to a person's own identity, or use this account in a pipeline.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-drain
  namespace: karmada-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-drain
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-drain
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-drain
subjects:
  - kind: ServiceAccount
    name: moorage-drain
    namespace: karmada-system
