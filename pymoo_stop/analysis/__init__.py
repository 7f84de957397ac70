"""What becomes of a study: statistics, tables, figures, one HTML page, and exports."""
