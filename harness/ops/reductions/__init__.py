"""The parts of the operators that work along axes: their rules, expectations, data and cases."""
