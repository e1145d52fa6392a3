"""Tries every input of one elementwise node.

`subject` and `inputs` say what is tried. `driver` hands blocks of inputs to a `pool` of processes. In each,
a `checker` runs the backend, and what the `screen` does not clear goes through the real comparison into a
`tally`. `narrowing` finds the inputs at fault in a block that crashes, and `checkpoint` keeps the progress.
"""
