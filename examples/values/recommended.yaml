# Choices for a new fleet. These plugins change what a policy means, so they are not on by default.
# Lay it over the values of your environment. On a running fleet, look at `moorage plan` with it first.
global:
  imageRegistry: registry.example.com/platform
scheduler:
  plugins:
    - "*"
    # Static weights and Duplicated workloads keep within each cluster's room.
    - CapacityFit
    # A workload that outgrows its cluster is not moved away whole.
    - StayPut
    # When not all replicas fit, those that do are placed.
    - PartialPlacement
  # Edits that come together make one decision, which waits this long.
  settleWindow: 2s
