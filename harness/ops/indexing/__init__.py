"""The parts of the operators that index tensors or make them from shapes. Their records are in `families`."""
