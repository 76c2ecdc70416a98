"""Benchmarks of speed and quality, compared with peer software. docs/benchmarks.md has the results and the method."""
