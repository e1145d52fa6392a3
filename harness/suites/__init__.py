"""The pytest suites, shipped in the wheel, and the cases that users write themselves."""
