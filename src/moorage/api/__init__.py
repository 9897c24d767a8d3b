"""The Karmada and Kubernetes objects that Moorage reads, with their selectors."""
