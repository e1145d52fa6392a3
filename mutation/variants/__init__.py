"""Backends that are right, but not in our way. A module is loaded without being listed."""
