# On premises if it fits there, otherwise in the cloud.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 8
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: registry.example.com/shop/web:1.4
          resources: {requests: {cpu: "1", memory: 1Gi}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: web, namespace: shop}
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: web}
  placement:
    clusterAffinities:
      - {affinityName: first-choice, clusterNames: [onprem]}
      - {affinityName: fallback, clusterNames: [cloud-a]}
    replicaScheduling: {replicaSchedulingType: Duplicated}
