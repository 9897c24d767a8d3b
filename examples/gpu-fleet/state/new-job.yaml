apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: batch}
value: 0
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: gpu-jobs, namespace: research-vision}
spec:
  resourceSelectors: [{apiVersion: batch/v1, kind: Job}]
  schedulePriority: {priorityClassSource: KubePriorityClass, priorityClassName: batch}
  placement:
    spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
---
apiVersion: batch/v1
kind: Job
metadata: {name: finetune, namespace: research-vision}
spec:
  parallelism: 8
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: registry.example.com/train:1
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {nvidia.com/gpu: 1}
