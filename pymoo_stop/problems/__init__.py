"""Functions to minimize, and the placing of their optima."""
