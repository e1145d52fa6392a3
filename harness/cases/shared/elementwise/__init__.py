"""Builds the cases of elementwise operators."""
