# Development: beside Karmada's scheduler, serving only the policies with `schedulerName: moorage`.
# The images are the ones that hack/build-images names by default, loaded onto the nodes (kind load docker-image).
scheduler:
  schedulerName: moorage
  logVerbosity: 4
  featureGates:
    PriorityBasedScheduling: true
  podDisruptionBudget:
    enabled: false
