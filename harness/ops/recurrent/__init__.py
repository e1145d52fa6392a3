"""SVDF and the LSTMs, which keep a state from run to run."""
