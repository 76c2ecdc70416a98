"""Code that the benchmarks share: indexes and queries, child processes and servers, timers and tables."""
