"""Extension points, the registry, profiles, and the cycle that runs them."""
