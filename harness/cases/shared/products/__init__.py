"""Builds the cases of convolutions and matrix products."""
