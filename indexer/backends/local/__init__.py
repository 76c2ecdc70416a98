"""An index in a local directory: a SQLite page store, and immutable generations of memory-mapped arrays."""
