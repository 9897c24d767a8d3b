"""Bindings that wait: why and until when, their order by queue, the room held for them, and preemption."""
