"""Extension points, and the run of a profile's plugins through them."""
