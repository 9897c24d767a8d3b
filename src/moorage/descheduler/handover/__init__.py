"""Moves by eviction task: for a scheduler that makes no moves, and to protect replicas beside stuck ones."""
