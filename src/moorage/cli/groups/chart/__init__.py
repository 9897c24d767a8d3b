"""Reads the Helm chart's values, for `--values`."""
