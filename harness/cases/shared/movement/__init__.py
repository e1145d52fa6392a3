"""Builds the cases of the operators that only move data."""
