# All that `moorage estimator --all-members` needs in the Karmada API server. It writes nothing.
# fleet-estimator-members.yaml has what it may do behind the proxy. See docs/permissions.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-fleet-estimator
  namespace: karmada-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-fleet-estimator
rules:
  - apiGroups: [cluster.karmada.io]
    resources: [clusters]
    verbs: [get, list, watch]
  # Lists and watches through the proxy are all GET requests.
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/proxy]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-fleet-estimator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-fleet-estimator
subjects:
  - kind: ServiceAccount
    name: moorage-fleet-estimator
    namespace: karmada-system
