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
