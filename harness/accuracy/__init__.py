"""Error bounds, profiles and the one comparison. docs/tolerances.md gives the reasons."""
