"""Moorage: a scheduler, descheduler and estimator for Karmada."""
