"""Pools, functions of a row (SOFTMAX and the norms), and resizes. `families/pooling.py` has the records."""
