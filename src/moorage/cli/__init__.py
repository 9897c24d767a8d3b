"""Flags, logging, health and metrics endpoints; wires the rest together."""
