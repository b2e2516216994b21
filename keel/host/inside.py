"""Go on running Python inside a host, which may have none or another: imports still come from the agent's files."""

import contextlib
import ctypes
import os
import shutil
import sys
import zipimport
from collections.abc import Mapping, Sequence
from importlib import machinery, util
from pathlib import Path
from typing import Any

from keel.host import enter, selinux

ROOT_VARIABLE = "KEEL_ROOT"  # Names the root for a module that enters it by itself.
PYTHON_FLAGS = ("-PsB", "-Xutf8", "-Wignore")  # For an interpreter that is going to enter a host.
_NSS_DATABASES = (b"passwd", b"group", b"shadow", b"initgroups", b"services", b"protocols", b"hosts")


def move_into(root: Path, *, user_namespace: bool = True) -> None:
    """Make `root` this process's `/` for good."""
    finder = _ImageFinder()
    _pin_name_services()
    selinux.library()
    enter.enter(root, user_namespace=user_namespace)
    finder.install()
    # libselinux decided whether SELinux is on when it was loaded, from the agent's own files.
    if selinux.follow_host() and (binding := sys.modules.get("ansible.module_utils.compat.selinux")):
        vars(binding)["is_selinux_enabled"] = lambda: 1


def temporary_directory() -> str:
    usable = (name for name in ("/tmp", "/var/tmp", "/run", "/dev/shm") if os.path.isdir(name))
    return next((name for name in usable if os.access(name, os.W_OK) and shutil.disk_usage(name).free), "/")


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


class _ImageFinder:
    """Finds Python modules among the agent's files. It is made outside the host, and installed inside it."""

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


def _pin_name_services() -> None:
    """Keep glibc from loading the host's libnss_*.so into this process. `files` and `dns` are built in."""
    if configure := getattr(ctypes.CDLL(None), "__nss_configure_lookup", None):
        for database in _NSS_DATABASES:
            configure(database, b"files dns" if database == b"hosts" else b"files")
