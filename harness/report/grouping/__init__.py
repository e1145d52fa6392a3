"""Sorts a backend's failures by what they have in common. docs/reports.md says what a label claims."""
