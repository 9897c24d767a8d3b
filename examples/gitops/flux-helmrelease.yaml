# Moorage from the OCI registry that you pushed the chart and images to, in the host cluster.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: moorage
  namespace: karmada-system
spec:
  interval: 1h
  url: oci://registry.example.com/platform/charts/moorage
  ref:
    tag: 0.1.0
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: moorage
  namespace: karmada-system
spec:
  interval: 10m
  chartRef:
    kind: OCIRepository
    name: moorage
  test:
    enable: true
  upgrade:
    remediation:
      retries: 1
  values:
    karmada:
      installMethod: operator
      name: karmada
    global:
      imageRegistry: registry.example.com/platform
    scheduler:
      replicaCount: 2
      dryRun: true  # Shadow mode. Remove it to take over: see docs/switch.md.
