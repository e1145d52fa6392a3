"""The parts of the operators that move stored values. `families/movement.py` puts them together."""
