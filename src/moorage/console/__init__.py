"""`moorage console`: the status and the previews in a browser."""
