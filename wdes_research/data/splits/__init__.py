"""Splits that were written down, by us or by other tools."""
