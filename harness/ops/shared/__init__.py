"""Holds what several files of operators share."""
