"""Go on running Python inside a host, which may have none or another: imports still come from the agent's files.

C extensions are loaded before entering: the standard library's, and for a packed module those of
cryptography and bcrypt. Name lookups are pinned to the host's files, and to DNS for hosts.
"""

import contextlib
import ctypes
import functools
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
_UNWANTED_EXTENSIONS = ("_test", "_xx", "xx", "_tk", "_curses", "_ctypes_test", "readline", "nis", "ossaudiodev")
_extensions: dict[str, ctypes.CDLL] = {}


def load_extensions(*packages: str) -> None:
    """Outside the host: load these packages' C extensions, and the libraries that those need, without importing them.

    They can then be imported inside, since dlopen knows by its name a file that it has loaded.
    """
    for directory in map(Path, map(os.path.realpath, sys.path)):
        for package in packages:
            for file in (*directory.glob(f"{package}.*so"), *directory.glob(f"{package}/**/*.so")):
                _load(str(file))


def load_standard_extensions() -> None:
    """Do the same for the standard library. To import them all would also load asyncio and much else."""
    for directory in (os.path.realpath(each) for each in sys.path if each.endswith("lib-dynload")):
        for name in os.listdir(directory) if os.path.isdir(directory) else ():
            if name.endswith(".so") and not name.startswith(_UNWANTED_EXTENSIONS):
                _load(f"{directory}/{name}")


def _load(file: str) -> None:
    with contextlib.suppress(OSError):  # To import it then fails, as if it were not installed.
        _extensions[file] = ctypes.CDLL(file, sys.getdlopenflags())


@functools.cache
def prepare() -> "_ImageFinder":
    """Outside the host: do what entering needs only once, for this process and its forks."""
    _pin_name_services()
    selinux.library()
    return _ImageFinder()


def move_into(root: Path, *, user_namespace: bool = True) -> None:
    """Make `root` this process's `/`."""
    finder = prepare()
    enter.enter(root, user_namespace=user_namespace)
    finder.install()
    # libselinux decided whether SELinux is on when it was loaded, from the agent's own files.
    if selinux.follow_host() and (binding := sys.modules.get("ansible.module_utils.compat.selinux")):
        vars(binding)["is_selinux_enabled"] = lambda: 1


class Outside:
    """Where this process is before `move_into`."""

    def __init__(self) -> None:
        self._finder, self._way_back = prepare(), enter.WayBack()

    def come_back(self) -> bool:
        """Tell whether nothing of the host is left in the process. libselinux keeps its policy for good."""
        sys.meta_path[:] = [machinery.PathFinder if each is self._finder else each for each in sys.meta_path]
        return self._way_back.take() and not selinux.is_followed()


def temporary_directory() -> str:
    usable = (name for name in ("/tmp", "/var/tmp", "/run", "/dev/shm") if os.path.isdir(name))
    return next((name for name in usable if os.access(name, os.W_OK) and shutil.disk_usage(name).free), "/")


class _Image:
    """Descriptors through which the agent's files can be reached from inside. They close on exec."""

    def __init__(self, directories: Sequence[str]) -> None:
        # Each has its own, since a user that the process becomes may be shut out of the directories above it.
        tops = sorted({"/", *(f"{each.rstrip('/')}/" for each in directories if os.path.isdir(each))}, reverse=True)
        self._descriptors = {top: os.open(top, os.O_PATH | os.O_DIRECTORY) for top in tops}

    def locate(self, path: str) -> tuple[str, int]:
        """Return a relative path, and the descriptor that it starts from."""
        top = next((each for each in self._descriptors if path.startswith(each)), "/")
        return path.removeprefix(top).lstrip("/"), self._descriptors[top]


class _ImageLoader(machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, image: _Image) -> None:
        super().__init__(name, path)
        self._image = image

    def get_data(self, path: str) -> bytes:
        relative, top = self._image.locate(path)
        with open(os.open(relative, os.O_RDONLY, dir_fd=top), "rb") as file:
            return file.read()

    def path_stats(self, path: str) -> Mapping[str, Any]:
        relative, top = self._image.locate(path)
        found = os.stat(relative, dir_fd=top)
        return {"mtime": found.st_mtime, "size": found.st_size}

    def set_data(self, *_: object, **__: object) -> None:
        """Bytecode would be written into the host."""


class _ImageFinder:
    """Finds Python modules among the agent's files. It is made outside the host, and installed inside it."""

    def __init__(self) -> None:
        self._search_path = [os.path.realpath(entry) for entry in sys.path]
        self._image = _Image(self._search_path)

    def install(self) -> None:
        """Take PathFinder's place, so that a host's own /usr/lib/python3 is never imported."""
        sys.meta_path[:] = [self if finder is machinery.PathFinder else finder for finder in sys.meta_path]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> machinery.ModuleSpec | None:
        *parents, leaf = name.split(".")
        for directory in self._search_path if path is None else path:
            for file in (f"{directory}/{leaf}{suffix}" for suffix in machinery.EXTENSION_SUFFIXES):
                if file in _extensions:
                    return util.spec_from_file_location(name, file, loader=machinery.ExtensionFileLoader(name, file))
            for file in (f"{directory}/{leaf}/__init__.py", f"{directory}/{leaf}.py"):
                relative, top = self._image.locate(file)
                if os.access(relative, os.R_OK, dir_fd=top):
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
