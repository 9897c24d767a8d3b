"""One member cluster held in memory, and the arithmetic that answers questions about it. No I/O."""
