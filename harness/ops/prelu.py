"""Defines PRELU: types, valid nodes and output shapes.

Only alpha broadcasts. With a qint16 input LiteRT's alpha is qint8, and our backends also take qint16.
"""

from harness.ops.shared.elementwise import binary, types

PRELU = binary("PRELU", types=types(qint8=1, quint8=1, qint16=1), broadcasts_a=False, weights_b=True)
