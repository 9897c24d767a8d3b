"""The descheduler: strategies, their shared limits and the loop."""
