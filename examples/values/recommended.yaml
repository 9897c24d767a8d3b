# For a new fleet, which has no placements of Karmada's to keep. Lay it over the values of your environment.
# On a running fleet, look at `moorage plan` with these plugins first. docs/placements.md describes each.
global:
  imageRegistry: registry.example.com/platform
scheduler:
  plugins:
    - "*"
    - HoldUnavailable
    - ExactCapacity
    - CapacityFit
    - TopologySpread
    - StayPut
    - PartialPlacement
    - FairTies
    - SafeMoves
  featureGates:
    SchedulingOvercommitProtection: true
  settleWindow: 2s
schedulerEstimator:
  # Without the gate, an estimator passes over the recent placements that the scheduler sends.
  featureGates:
    SchedulingOvercommitProtection: true
