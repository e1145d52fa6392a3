"""Runs generated graphs on a backend, and reduces its failures to distinct faults."""
