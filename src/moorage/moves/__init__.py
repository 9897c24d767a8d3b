"""Moves that keep their ready replicas: what the next write of one is. Nothing here writes."""
