"""`moorage simulate`: a trace of jobs, put to the real scheduler in the simulated world."""
