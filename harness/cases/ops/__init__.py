"""Lists the cases of each operator, in a file of the same name as in `harness.ops`."""
