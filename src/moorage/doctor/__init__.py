"""Before an install: how Karmada runs in a host cluster, the chart values that match, and what would go wrong."""
