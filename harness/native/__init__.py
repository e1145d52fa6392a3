"""TFLite's classic C structs in ctypes, the check of their layout, the execution plan, and guard bytes.

It imports only the standard library and `harness.errors`, so it works beside any runtime and any numpy.
"""
