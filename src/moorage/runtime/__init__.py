"""A long-running process: signals, logs, endpoints and leadership."""
