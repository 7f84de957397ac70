"""Studies: what to run, running it, and storing it."""
