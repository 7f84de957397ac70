"""Validation, random streams, JIT compilation, files and parallel execution. Every other package may import these."""
