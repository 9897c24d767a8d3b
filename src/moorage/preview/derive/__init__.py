"""Workloads and policies to bindings, as Karmada makes them."""
