"""From configuration files and flag values to resolved profiles."""
