"""The generators of `auto` for multiple objectives."""
