"""From labels on disk or in memory to a table of pixel counts."""
