"""The pytest plugin, once a run uses it. `pytest_tflite_harness` holds the hooks that lead here."""
