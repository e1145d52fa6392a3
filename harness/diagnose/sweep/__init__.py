"""Tries every input of one elementwise node.

`subject` and `inputs` say what is tried. `driver` hands blocks of inputs to a `crew` of processes. In each,
a `station` runs the backend, and what the `screen` does not clear goes through the real comparison into a
`tally`. Blocks that fail are `narrowing`'s, and `checkpoint` keeps the progress.
"""
