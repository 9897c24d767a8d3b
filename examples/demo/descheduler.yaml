# What hack/demo gives its descheduler.
apiVersion: moorage/v1alpha1
kind: DeschedulerConfiguration
strategies: [{name: Drain}]
