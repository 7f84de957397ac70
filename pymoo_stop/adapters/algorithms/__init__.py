"""Each algorithm that a study can run, behind one interface."""
