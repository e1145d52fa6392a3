"""Holds what the cases of convolutions and matrix products share."""
