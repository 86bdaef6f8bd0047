"""Imports this package from its installed bytecode during a pytest run.

pytest rewrites the assertions of every plugin package. It recompiles each module to do so, on every run if it cannot
write its own cache, as with `PYTHONDONTWRITEBYTECODE` or a read-only installation.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

import pytest


class _PackageFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path, target) if name.startswith("pytest_optfidelity.") else None


def disable_assertion_rewriting(config: pytest.Config) -> None:
    """Take precedence over pytest's import hook for this package's modules, until `config` is cleaned up."""
    sys.meta_path.insert(0, finder := _PackageFinder())
    config.add_cleanup(lambda: sys.meta_path.remove(finder))
