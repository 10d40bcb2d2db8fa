"""Helpers that know nothing of splits."""
