apiVersion: apps/v1
kind: Deployment
metadata: {name: render, namespace: default}
spec:
  replicas: 30
  selector: {matchLabels: {app: render}}
  template:
    metadata: {labels: {app: render}}
    spec:
      containers:
        - name: render
          image: registry.example.com/render:1
          resources: {requests: {cpu: "2", memory: 4Gi}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: render, namespace: default}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: render}]
  placement:
    clusterAffinities:
      - affinityName: own-first
        clusterNames: [own]
        overflowAffinities: [{affinityName: cloud, clusterNames: [cloud]}]
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
