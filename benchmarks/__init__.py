"""Timings and long statistical checks. Run each from the checkout, as in `python -m benchmarks.speed`."""
