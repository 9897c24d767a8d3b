"""What decisions are made on: clusters in columns, bindings, what they use, and what is in flight."""
