"""How many pods an object makes and what they need, read as Karmada's resource interpreters read it."""
