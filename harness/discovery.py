"""Loads every module of a package."""

import pkgutil
from importlib import import_module


def import_all(package: str) -> None:
    """Each module adds its kernels when it is imported, so no list of them has to be kept."""
    for module in pkgutil.iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")
