"""The live scheduler: what to queue, the queue, the writer and the loop."""
