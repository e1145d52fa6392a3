"""Finds the nodes of a real model that a backend gets wrong. docs/debugging-a-model.md has the method."""
