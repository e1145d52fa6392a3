"""TFLite's quantized arithmetic as far as it is done at load time: multipliers and lookup tables.

Our three backends share this, and each does the run-time arithmetic itself.
"""
