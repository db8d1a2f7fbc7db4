"""The modules of a package that holds one file per command, format or rule."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


def members_of(package: str) -> list[ModuleType]:
    """The package's modules, imported, in name order."""
    names = sorted(module.name for module in iter_modules(import_module(package).__path__))
    return [import_module(f"{package}.{name}") for name in names]
