# Model training, placed by a policy that the platform team keeps for every namespace.
apiVersion: v1
kind: Namespace
metadata: {name: ml}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: ml}
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.com/ml/train:3.2
          resources:
            requests: {cpu: "6", memory: 32Gi}
            limits: {nvidia.com/gpu: 2}
---
# Jobs are packed into as few clusters as will do.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: pack-jobs}
spec:
  resourceSelectors:
    - {apiVersion: batch/v1, kind: Job}
  placement:
    replicaScheduling: {replicaDivisionPreference: Aggregated}
