"""Tests of every operation in `xsparse.ops`, and of each backend's overrides."""
