"""How Keel's files on a node are read and written: private, replaced whole, and as JSON with a version.

Ansible modules import this, so it needs only the standard library.
"""

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from keel.errors import KeelError

T = TypeVar("T")
Fields = dict[str, Any]


class StateError(KeelError):
    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(
            reason="StateUnwritable",
            message=f"Cannot write Keel's state at {path}: {error.strerror}. Fix that, or choose another --state-dir.",
        )


class UnreadableError(ValueError):
    """A file is there, and damaged or of no known version. What follows is for its reader to say."""

    def __init__(self, newer: str = "") -> None:
        super().__init__(newer or "damaged")
        self.newer = newer
        """If a later release wrote it: both versions, in words."""


@dataclass(frozen=True)
class Format(Generic[T]):
    version: int
    parse: Callable[[Fields], T]
    """It gets the fields but for `version`, and may raise whatever a wrong shape causes."""
    migrations: Mapping[int, Callable[[Fields], Fields]] = field(default_factory=dict)
    """For each earlier version, the step to the next."""

    def read(self, path: Path | str) -> T | None:
        """Return None if there is no such file, or raise UnreadableError."""
        try:
            return self.decode(read_bytes(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise UnreadableError from error

    def read_or(self, path: Path, default: T) -> T:
        with contextlib.suppress(UnreadableError):
            return self.read(path) or default
        return default

    def write(self, path: Path, fields: Mapping[str, object]) -> None:
        """Store the fields, unless the file has them already. Raises StateError."""
        content = self.encode(fields)
        with contextlib.suppress(OSError):
            if read_bytes(path) == content:
                return
        write(path, content)

    def decode(self, content: bytes) -> T:
        try:
            fields = json.loads(content)
            if (version := fields.pop("version")) <= self.version:
                for each in range(version, self.version):
                    fields = self.migrations[each](fields)
                return self.parse(fields)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
            raise UnreadableError from error
        raise UnreadableError(f"has format version {version}, and this Keel reads up to {self.version}")

    def encode(self, fields: Mapping[str, object]) -> bytes:
        return json.dumps({"version": self.version, **fields}).encode()


def name_for(key: str) -> str:
    """Return a file name for a config. Its namespace and name together can be longer than one may be."""
    return f"{key.replace('/', '_')[:200]}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"


def read_bytes(path: Path | str, dir_fd: int | None = None) -> bytes:
    """Return a regular file's content. Anything else raises OSError, since a FIFO would wait for a writer."""
    with open(path, "rb", 0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK, dir_fd=dir_fd)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(f"{path} is not a regular file")
        return file.read()


def write(path: Path, content: bytes) -> None:
    """Replace a file durably, or raise StateError. The caller holds the lock, as a folder has one temporary name."""
    try:
        make_directory(folder := path.parent)
        replace(path, f"{folder}/.new", content)
        sync(folder)
    except OSError as error:
        raise StateError(path, error) from error


def replace(
    path: Path | str, temporary: Path | str, content: bytes, *, dir_fd: int | None = None, durable: bool = True
) -> None:
    """Put a file of mode 0600 in place with one rename, or raise OSError."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(temporary, dir_fd=dir_fd)
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600, dir_fd=dir_fd)) as file:
            file.write(content)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.rename(temporary, path, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(temporary, dir_fd=dir_fd)
        raise


def make_directory(path: Path, mode: int = 0o700) -> None:
    if path.is_dir():
        return
    make_directory(path.parent, 0o755)
    path.mkdir(mode, exist_ok=True)
    path.chmod(mode)  # Whatever the umask, the host's /var must not come out private.
    sync(path.parent)


def sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
