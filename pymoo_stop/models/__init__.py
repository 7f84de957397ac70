"""Models of the outputs of a task, and the prior that the sources give them."""
