scheduler:
  plugins: ["*", CapacityFit]
