"""Decisions without writes: files to objects, policies to bindings, and reports."""
