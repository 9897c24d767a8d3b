"""Sharing scarce capacity: who holds what, who waits in which order, claims, and the postFilter step."""
