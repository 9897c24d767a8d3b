"""One step takes a binding to its writes. The scheduler and `moorage.testing` send them, and a plan applies them."""
