"""The part of the pytest plugin that every pytest run on the machine loads.

It stands outside `harness`, and imports that only on use, because other projects have their own `harness.py`.
"""
