"""The reasons to move a workload, one module each."""
