"""Short graphs, for the faults that one operator cannot show."""

from harness.ops.graphs import sensitivity  # noqa: F401 - importing it adds its rules
from harness.ops.graphs.cases import graph_cases

__all__ = ["graph_cases"]
