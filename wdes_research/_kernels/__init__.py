"""Compiled loops over plain arrays. Importing any of these modules loads Numba."""
