"""What changed between two runs. docs/reports.md lists what counts as a regression."""
