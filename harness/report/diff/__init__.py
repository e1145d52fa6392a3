"""What changed between two runs. docs/ci.md lists what counts as a regression."""
