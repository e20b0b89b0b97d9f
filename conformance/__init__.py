"""Device-agnostic tests: one body each, run on every backend."""
