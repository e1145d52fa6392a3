"""Support files, which say what a backend is meant to handle. docs/support-files.md describes them."""
