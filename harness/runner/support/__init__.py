"""Support files, which say what a backend is meant to handle.

docs/reference/file-formats.md describes them.
"""
