"""Runs as tables with one row per evaluation: import from DataFrames and files, and export to DataFrames."""
