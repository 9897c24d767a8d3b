"""Preemption: who may be a victim, and which victims cost least."""
