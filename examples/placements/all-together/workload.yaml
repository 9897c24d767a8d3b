# Twenty replicas, in all three kinds of site.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 20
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
    spreadConstraints:
      - {spreadByLabel: site, minGroups: 3, maxGroups: 3}
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
