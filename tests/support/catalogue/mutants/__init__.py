"""Backends with one slip each. A module holds one family, and is loaded without being listed."""
