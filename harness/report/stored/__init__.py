"""Reads the JSON files that the harness wrote, and merges the results in them."""
