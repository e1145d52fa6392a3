"""Builds the cases of each family of operators."""
