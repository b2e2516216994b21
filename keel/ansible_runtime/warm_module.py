"""What the module server loads. Each of its jobs is the launcher."""

import importlib
import sys
import types
from collections.abc import Callable
from pathlib import Path

from keel.ansible_runtime import launcher

_PRELOADED = (
    "ansible.module_utils._internal._ansiballz._loader",
    "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
    "encodings.cp437",
    "zipfile",
    "keel.ansible_runtime.adapter",
    "keel.ansible_runtime.module_hooks",
    "keel.builtin.block",
    "keel.builtin.file",
    "keel.builtin.line",
)


def prepare() -> Callable[[None], int]:
    launcher.preload_libraries()
    _declare("ansible_collections.keel.host.plugins.modules")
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
