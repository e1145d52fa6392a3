"""Says exactly where a backend is wrong: at which input, in which smallest model, at which node."""
