"""What the module server loads. Each of its jobs is the launcher."""

import importlib
import sys
import types
from collections.abc import Callable
from pathlib import Path

from keel.ansible_runtime import launcher
from keel.host import inside

_PLUGINS = "ansible_collections.keel.host.plugins"
_PRELOADED = (
    "ansible.module_utils._internal._ansiballz._loader",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
    "encodings.cp437",
    "keel.host.footprint",
    "zipfile",
    "keel.builtin.shared.edits.editing",
    "keel.builtin.shared.root",
    "keel.builtin.shared.task",
)


def prepare() -> Callable[[None], int]:
    inside.preload_libraries()
    for package in (f"{_PLUGINS}.module_utils", f"{_PLUGINS}.modules"):
        _declare(package)
    for name in _PRELOADED:
        importlib.import_module(name)
    return lambda _: launcher.main()


def _declare(package: str) -> None:
    """Make a package of Keel's collection importable from its files, which a payload would only repeat."""
    parent, _, leaf = package.rpartition(".")
    if package not in sys.modules:
        module = sys.modules[package] = types.ModuleType(package)
        module.__path__ = [str(Path(__file__).parent.joinpath(*package.split(".")))]
        if parent:
            _declare(parent)
            setattr(sys.modules[parent], leaf, module)
