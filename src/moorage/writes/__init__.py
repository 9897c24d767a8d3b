"""Every write that the scheduler and the descheduler make about a binding: guarded patches, and Events."""
