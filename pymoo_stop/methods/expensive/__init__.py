"""The published baselines for expensive problems. Each takes over or wraps a surrogate search."""
