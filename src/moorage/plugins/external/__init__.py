"""Plugins whose logic is written outside Python: CEL expressions and HTTP extenders."""
