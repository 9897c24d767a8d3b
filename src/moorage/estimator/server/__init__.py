"""The estimator as a service: watches on one side, gRPC on the other."""
