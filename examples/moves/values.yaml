# Chart values for drains, and the pace of safe moves. See docs/moves.md and docs/drain.md.
scheduler:
  moves: {maxSurge: 25%, deadline: 10m}
descheduler:
  enabled: true
  config:
    strategies:
      - name: Drain
    limits:
      maxMoving: 20
      maxSurge: 25%
      moveDeadline: 10m
