"""What a study returns: its tables, its statistics and its stored forms."""
