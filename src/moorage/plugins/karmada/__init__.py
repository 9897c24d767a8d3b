"""The plugins that Karmada's scheduler has too."""
