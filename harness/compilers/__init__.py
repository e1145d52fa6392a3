"""Compilers that turn a `.tflite` model into another one, ahead of time, whose nodes an accelerator runs."""
