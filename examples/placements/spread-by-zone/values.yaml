scheduler:
  plugins: ["*", TopologySpread]
