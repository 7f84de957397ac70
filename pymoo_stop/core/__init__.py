"""Variables, values and their ordering, the evaluation log, and quality indicators."""
