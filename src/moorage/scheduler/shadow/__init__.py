"""Shadow mode: watch another scheduler work, and say where Moorage would have done otherwise. Writes nothing."""
