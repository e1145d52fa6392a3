"""Has what the mutants and variants of several files are written with."""
