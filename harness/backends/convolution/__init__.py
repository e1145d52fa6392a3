"""The geometry and the load-time constants of convolutions and matrix products, for every backend."""

from harness.ops.shared.product_operands import CONVOLUTIONS, PRODUCTS

OPS = (*CONVOLUTIONS, *PRODUCTS)
# Of the input. The records say which operator is defined for which.
TYPES = ("float32", "float16", "qint8", "quint8", "qint16", "int8")
