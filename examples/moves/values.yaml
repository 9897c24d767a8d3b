# Chart values for safe moves and drains. See docs/moves.md and docs/drain.md.
scheduler:
  plugins: ["*", SafeMoves]
  config:
    profiles:
      - pluginConfig:
          - name: SafeMoves
            args: {maxSurge: 25%, deadline: 10m}
descheduler:
  enabled: true
  config:
    strategies:
      - name: Drain
    limits:
      maxMoving: 20
      maxSurge: 25%
      moveDeadline: 10m
