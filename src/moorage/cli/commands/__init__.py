"""One module for each command: its flags, and the wiring of its parts."""
