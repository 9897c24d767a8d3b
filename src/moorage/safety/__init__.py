"""The one check before anything is taken away: what would be lost, and whether its owner accepts that. No I/O."""
