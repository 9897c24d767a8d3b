"""Two example plugins for the Moorage scheduler."""
