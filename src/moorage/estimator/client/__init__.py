"""Asking estimators. Every module here but `settings` imports grpc, so import them only when they are wanted."""
