"""The operators whose results are sums of inputs times weights: convolutions and matrix products."""
