"""Sorts a backend's failures by their likely cause, and ranks the causes by the harm that they do."""
