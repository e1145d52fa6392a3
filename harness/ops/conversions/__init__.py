"""The parts of QUANTIZE, DEQUANTIZE, DENSIFY, CAST and BITCAST. Their records are in `families`."""
