"""Tests of what is particular to the cpu backend."""
