"""Holds the backends with one slip each, in files named as in `harness.ops`. Every module is loaded."""
