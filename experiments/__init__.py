"""Benchmarks and studies. Run each from the project's folder, as `python -m experiments.NAME`."""
