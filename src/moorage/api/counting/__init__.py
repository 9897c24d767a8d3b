"""How many pods an object runs and what they need: as Karmada reads it, and as it really is."""
