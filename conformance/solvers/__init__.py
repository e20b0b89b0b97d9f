"""Tests of `xsparse.solvers` that hold on every backend."""
