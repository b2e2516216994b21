"""Keep importing from the agent's own files after entering a host, which may have no Python or another."""

import contextlib
import ctypes
import functools
import importlib
import os
import sys
import zipimport
from collections.abc import Mapping, Sequence
from importlib import machinery, util
from typing import Any

_UNWANTED_EXTENSIONS = ("_test", "_xx", "xx", "_tk", "_curses", "_ctypes_test", "readline", "nis", "ossaudiodev")
_NSS_DATABASES = (b"passwd", b"group", b"shadow", b"initgroups", b"services", b"protocols", b"hosts")


class _ImageLoader(machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, image: int) -> None:
        super().__init__(name, path)
        self._image = image

    def get_data(self, path: str) -> bytes:
        with open(os.open(path.lstrip("/"), os.O_RDONLY, dir_fd=self._image), "rb") as file:
            return file.read()

    def path_stats(self, path: str) -> Mapping[str, Any]:
        found = os.stat(path.lstrip("/"), dir_fd=self._image)
        return {"mtime": found.st_mtime, "size": found.st_size}

    def set_data(self, *_: object, **__: object) -> None:
        """Bytecode would be written into the host."""


class ImageFinder:
    """Made outside the host, and installed inside it."""

    def __init__(self) -> None:
        # Paths relative to this descriptor still reach the agent's files. It closes on exec.
        self._image = os.open("/", os.O_PATH | os.O_DIRECTORY)
        self._search_path = [os.path.realpath(entry) for entry in sys.path]

    def install(self) -> None:
        """Take PathFinder's place, so that a host's own /usr/lib/python3 is never imported."""
        sys.meta_path[:] = [self if finder is machinery.PathFinder else finder for finder in sys.meta_path]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> machinery.ModuleSpec | None:
        *parents, leaf = name.split(".")
        for directory in self._search_path if path is None else path:
            for file in (f"{directory}/{leaf}/__init__.py", f"{directory}/{leaf}.py"):
                if os.access(file.lstrip("/"), os.R_OK, dir_fd=self._image):
                    return util.spec_from_file_location(name, file, loader=_ImageLoader(name, file, self._image))
        if sys.path[0].endswith("_payload.zip"):  # Ansible's payload holds a role's or a collection's own code.
            with contextlib.suppress(zipimport.ZipImportError):
                return zipimport.zipimporter(os.path.join(sys.path[0], *parents)).find_spec(name)
        return None


@functools.cache
def preload_libraries() -> None:
    """Load all that needs dlopen: inside the host it would find the host's libraries, or none."""
    for directory in (entry for entry in sys.path if entry.endswith("lib-dynload") and os.path.isdir(entry)):
        for file in os.listdir(directory):
            if file.endswith(".so") and not file.startswith(_UNWANTED_EXTENSIONS):
                with contextlib.suppress(ImportError):
                    importlib.import_module(file.partition(".")[0])
    importlib.import_module("ansible.module_utils.basic")  # It opens libselinux.


def pin_name_services() -> None:
    """Keep glibc from loading the host's libnss_*.so into this process. `files` and `dns` are built in."""
    if configure := getattr(ctypes.CDLL(None), "__nss_configure_lookup", None):
        for database in _NSS_DATABASES:
            configure(database, b"files dns" if database == b"hosts" else b"files")
