"""Known failures: the files that list them, and what a run makes of them.

See docs/reference/file-formats.md.
"""
