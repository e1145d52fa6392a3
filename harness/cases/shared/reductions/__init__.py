"""Builds the cases of the operators that work along axes."""
