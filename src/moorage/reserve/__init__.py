"""Keeps room for every protected workload to be placed again after any one loss."""
