apiVersion: v2
name: moorage
description: A scheduler, descheduler and estimators for an existing Karmada control plane
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords:
  - karmada
  - multi-cluster
  - scheduler
annotations:
  artifacthub.io/license: Apache-2.0
