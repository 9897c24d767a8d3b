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
