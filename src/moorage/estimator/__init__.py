"""The estimator's wire contract, its client and its server."""
