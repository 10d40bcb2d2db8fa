"""The `wdes` command."""
