# A web shop, as a team would keep it in Git: plain workloads, and the policies that say where they run.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 12
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: registry.example.com/shop/web:1.4
          resources: {requests: {cpu: "1", memory: 2Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
# Traffic is 3:2:1 across three clusters, and so are the replicas.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: web, namespace: shop}
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: web}
    - {apiVersion: v1, kind: Service, name: web}
  placement:
    clusterAffinity:
      clusterNames: [us-east, eu-west-1, us-west]
    replicaScheduling:
      weightPreference:
        staticWeightList:
          - {targetCluster: {clusterNames: [us-east]}, weight: 3}
          - {targetCluster: {clusterNames: [eu-west-1]}, weight: 2}
          - {targetCluster: {clusterNames: [us-west]}, weight: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
  namespace: shop
  labels: {data: personal}
spec:
  replicas: 10
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      containers:
        - name: checkout
          image: registry.example.com/shop/checkout:2.0
          resources: {requests: {cpu: "2", memory: 4Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: recommender
  namespace: shop
  labels: {data: personal}
spec:
  replicas: 6
  selector: {matchLabels: {app: recommender}}
  template:
    metadata: {labels: {app: recommender}}
    spec:
      containers:
        - name: recommender
          image: registry.example.com/shop/recommender:0.7
          resources: {requests: {cpu: "4", memory: 24Gi}}
---
# Personal data stays in Europe, split by the room that each cluster there has.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: personal-data, namespace: shop}
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {data: personal}}}
  placement:
    clusterAffinity:
      labelSelector:
        matchLabels: {data-residency: eu}
    replicaScheduling:
      weightPreference: {dynamicWeight: AvailableReplicas}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: stock, namespace: shop}
spec:
  replicas: 3
  serviceName: stock
  selector: {matchLabels: {app: stock}}
  template:
    metadata: {labels: {app: stock}}
    spec:
      containers:
        - name: database
          image: registry.example.com/shop/stock:5.1
          resources: {requests: {cpu: "2", memory: 16Gi}}
---
# Two full copies, in two regions.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: stock, namespace: shop}
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: StatefulSet, name: stock}
  placement:
    spreadConstraints:
      - {spreadByField: region, minGroups: 2, maxGroups: 2}
      - {spreadByField: cluster, minGroups: 2, maxGroups: 2}
