"""Clusters, indexed and in columns, and the arithmetic of their capacity."""
