"""Whether a binding needs deciding, the decision, and what to write for it. No I/O."""
