"""The smallest input for each fault of LiteRT, by family. The manual explains them.

A module's DECLINED has the cases that LiteRT's own kernels refuse: a pattern, and words of their message.
"""

import pkgutil
from importlib import import_module

_MODULES = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
FAULTS = [fault for module in _MODULES for fault in getattr(module, "FAULTS", ())]
DECLINED = [pair for module in _MODULES for pair in getattr(module, "DECLINED", {}).items()]
