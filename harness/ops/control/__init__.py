"""The parts of IF and WHILE."""
