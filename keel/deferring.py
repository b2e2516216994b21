"""Puts off a library's import of a module that Keel's use of it never needs. Keel's own code imports where it uses."""

import contextlib
import importlib
import sys
import types
from collections.abc import Iterator


@contextlib.contextmanager
def deferred(name: str) -> Iterator[None]:
    """Meanwhile `import name` gives a stand-in, which loads the module if one of its attributes is ever read."""

    def withdraw() -> None:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]

    def read(attribute: str) -> object:
        withdraw()
        return getattr(importlib.import_module(name), attribute)

    stand_in = types.ModuleType(name)
    vars(stand_in)["__getattr__"] = read
    sys.modules.setdefault(name, stand_in)
    try:
        yield
    finally:
        withdraw()


@contextlib.contextmanager
def absent(name: str) -> Iterator[None]:
    """Meanwhile `import name` fails, as if the module were not installed."""
    sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[name]
