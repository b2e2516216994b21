"""Where modules keep their temporary files in the host, and the removal of those that a killed run left.

Every run and every operation holds a shared lock on the host's root directory. So whoever gets it exclusively knows
that no scratch directory is in use.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from keel.host import paths

PREFIX = ".keel-scratch-"
_PARENTS = ("/tmp", "/var/tmp", "/var/lib", "/", "/run", "/dev/shm")
_USERS_OWN = "user"
_ENOUGH_BYTES = 16 << 20


class OnDemand:
    """A scratch directory that is made when it is first needed, so a module can read a read-only host."""

    def __init__(self, make: Callable[[], str]) -> None:
        self._make, self._path = make, ""

    def path(self) -> str:
        self._path = self._path or self._make()
        return self._path

    def remove(self) -> None:
        if self._path:
            shutil.rmtree(self._path, ignore_errors=True)


def make_directory(name: str = "") -> str:
    """Inside the host: return a new 0700 directory, under the best parent that takes one."""
    *better, last = sorted(filter(os.path.isdir, _PARENTS), key=_drawbacks)
    for parent in better:
        with contextlib.suppress(OSError):
            return tempfile.mkdtemp(prefix=PREFIX + name, dir=parent)
    return tempfile.mkdtemp(prefix=PREFIX + name, dir=last)


def make_directory_for(user: int, group: int, name: str = "") -> str:
    """Return a user's 0700 directory. It is inside one of root's, so it can be anywhere and `remove_stale` takes it."""
    os.chmod(outer := make_directory(name), 0o711)
    os.mkdir(inner := os.path.join(outer, _USERS_OWN), 0o700)
    os.chown(inner, user, group)
    return inner


def is_directory_of_a_user(path: str) -> bool:
    outer, name = os.path.split(path.rstrip("/"))
    return name == _USERS_OWN and os.path.dirname(outer) in _PARENTS and os.path.basename(outer).startswith(PREFIX)


def _drawbacks(parent: str) -> tuple[bool, ...]:
    """Return its faults, worst first. A script must be able to run there, and a file to be renamed from there."""
    found = os.statvfs(parent)
    free = found.f_bavail * found.f_frsize
    elsewhere = os.stat(parent).st_dev != os.stat("/").st_dev
    return not free, free < _ENOUGH_BYTES, bool(found.f_flag & os.ST_NOEXEC), elsewhere


@contextlib.contextmanager
def in_use(root: Path) -> Iterator[None]:
    with _locked(root, fcntl.LOCK_SH):
        yield


def remove_stale(root: Path) -> bool:
    """Remove old scratch directories, and tell whether it could. It cannot while a run is at work in this root."""
    with _locked(root, fcntl.LOCK_EX) as alone:
        for parent in _PARENTS if alone else ():
            with contextlib.suppress(OSError):
                directory = paths.resolve_as_text(root, parent)
                for stale in (Path(directory, name) for name in os.listdir(directory) if name.startswith(PREFIX)):
                    with contextlib.suppress(OSError):
                        if stale.lstat().st_uid == os.geteuid():
                            (shutil.rmtree if stale.is_dir() else os.unlink)(stale)
        return alone


@contextlib.contextmanager
def _locked(root: Path, how: int) -> Iterator[bool]:
    with contextlib.ExitStack() as stack:
        try:
            stack.callback(os.close, descriptor := os.open(root, os.O_RDONLY | os.O_DIRECTORY))
            fcntl.flock(descriptor, how | fcntl.LOCK_NB)
            locked = True
        except OSError:
            locked = False
        yield locked
