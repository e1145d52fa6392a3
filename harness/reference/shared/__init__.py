"""Holds what several files of references share."""
