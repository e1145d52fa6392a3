"""Drives the `Interpreter` of LiteRT, TensorFlow or tflite-runtime, alone or with a delegate.

It imports only numpy, `harness.errors`, `harness.native` and `harness.process`, so it also runs where the
harness is not installed: in tflite-runtime's own environment, and on a board.
"""
