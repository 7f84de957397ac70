"""Runs and knowledge bases: recording, file formats, and import from arrays and tables."""
