"""Counting one file. Worker processes import these modules, so they stay clear of pandas."""
