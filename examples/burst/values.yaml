# Chart values that take replicas out of a pool whose growth fails, and bring work back. See docs/burst.md.
descheduler:
  enabled: true
  config:
    strategies:
      - name: UnschedulableReplicas
      - name: Rebalance
