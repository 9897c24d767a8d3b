"""Text to checked values: the reader of YAML and JSON, the validator, quantities and durations."""
