"""Runs the scheduler's decisions over the input, with or without a what-if."""
