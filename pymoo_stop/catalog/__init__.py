"""Instances (a target with its solved sources), their names, and their files."""
