# Moorage from the OCI registry that you pushed the chart and images to. The destination is the host cluster.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: moorage
  namespace: argocd
spec:
  project: default
  source:
    repoURL: registry.example.com/platform/charts
    chart: moorage
    targetRevision: 0.1.0
    helm:
      valuesObject:
        karmada:
          installMethod: helm
        global:
          imageRegistry: registry.example.com/platform
        scheduler:
          replicaCount: 2
          dryRun: true  # Shadow mode. Remove it to take over: see docs/switch.md.
  destination:
    server: https://kubernetes.default.svc
    namespace: karmada-system
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
