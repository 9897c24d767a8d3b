"""A Karmada in memory, in which the real scheduler and descheduler run on a virtual clock."""
