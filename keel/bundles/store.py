"""The unpacked bundles in one directory.

DIGEST/files/ holds a bundle, and DIGEST/bundle.json its `version` and `digest`. With any other record, the bundle is
fetched again. It is unpacked into a temporary directory, which is then renamed.

Whoever uses a bundle or is unpacking one holds a shared flock on its directory, and nobody removes it meanwhile.
"""

import contextlib
import fcntl
import os
import re
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import BinaryIO

from keel.bundles import archive
from keel.errors import KeelError
from keel.registry.versions import Bundle
from keel.state import store

DIRECTORY = "bundles"
_FILES = "files"
_RECORD = "bundle.json"
_FORMAT = store.Format(1, lambda fields: str(fields["digest"]))
_OURS = re.compile(r"[0-9a-f]{64}|tmp-.*")


class Store:
    def __init__(self, directory: Path, *, also_in: Path | None = None) -> None:
        """Bundles `also_in` another directory are used, and that one is never written."""
        self.directory = directory
        self._readable = [directory, *filter(None, [also_in])]
        self._held: dict[str, tuple[Bundle, int]] = {}
        self._guard = threading.Lock()
        self._closed = False

    def find(self, digest: str) -> Bundle | None:
        """Return the bundle. It stays until this store is closed, or removes it."""
        with self._guard:
            return self._find(digest)

    def _find(self, digest: str) -> Bundle | None:
        if digest in self._held and _is_whole(self._held[digest][0].path.parent, digest):
            return self._held[digest][0]
        self._release(digest)
        for path in (each / digest for each in self._readable):
            with contextlib.suppress(OSError):
                descriptor = _lock(path, fcntl.LOCK_SH)
                if _is_whole(path, digest):
                    self._held[digest] = Bundle(path / _FILES, digest), descriptor
                    return self._held[digest][0]
                os.close(descriptor)
        return None

    def add(self, digest: str, download: Callable[[BinaryIO], None]) -> None:
        """Unpack what `download` has written and checked. Only a whole bundle gets its name. Any thread may call."""
        try:
            with self._staging() as staging:
                with tempfile.TemporaryFile(dir=staging) as file:
                    download(file)
                    file.seek(0)
                    archive.unpack(file, staging / _FILES)
                _sync_tree(staging / _FILES)
                _FORMAT.write(staging / _RECORD, {"digest": digest})
                self._install(staging, digest)
                with self._guard:
                    if not self._closed:  # A fetch can outlast whoever asked for it.
                        self._find(digest)
        except OSError as error:
            raise store.StateError(self.directory, error) from error

    def close(self) -> None:
        self._closed = True
        self._release_all(but=())

    def _release_all(self, but: Container[str]) -> None:
        with self._guard:
            for digest in [each for each in self._held if each not in but]:
                self._release(digest)

    def names(self) -> set[str]:
        """Return the digests, and the names of what is half unpacked or half removed."""
        with contextlib.suppress(OSError):
            return set(filter(_OURS.fullmatch, os.listdir(self.directory)))
        return set()

    def remove_all(self, but: Container[str]) -> None:
        """Remove what nobody holds. What cannot be removed now is left for the next call."""
        self._release_all(but)
        for name in self.names():
            if name not in but:
                with contextlib.suppress(OSError):
                    descriptor = _lock(self.directory / name, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    try:
                        self._remove(self.directory / name)
                    finally:
                        os.close(descriptor)

    def _release(self, digest: str) -> None:
        if held := self._held.pop(digest, None):
            os.close(held[1])

    @contextlib.contextmanager
    def _staging(self) -> Iterator[Path]:
        store.make_directory(self.directory.parent)
        store.make_directory(self.directory)
        path = self._temporary_name()
        path.mkdir(0o700)
        descriptor = _lock(path, fcntl.LOCK_SH)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)
            os.close(descriptor)

    def _install(self, staging: Path, digest: str) -> None:
        path = self.directory / digest
        if path.exists() and not _is_whole(path, digest):
            self._remove(path)
        try:
            staging.rename(path)
        except OSError:
            if not _is_whole(path, digest):  # Else another thread or process came first.
                raise
        store.sync(self.directory)

    def _remove(self, path: Path) -> None:
        doomed = path.rename(self._temporary_name())  # So that a crash leaves no part of a bundle under its name.
        store.sync(self.directory)
        shutil.rmtree(doomed)

    def _temporary_name(self) -> Path:
        return self.directory / f"tmp-{uuid.uuid4().hex}"


def missing(digest: str) -> KeelError:
    message = f"The bundle {digest} is not on this node. Name it in spec.source, so that it is fetched."
    return KeelError(reason="BundleMissing", message=message)


def _is_whole(path: Path, digest: str) -> bool:
    """One of a later format is not, and is fetched again."""
    return _FORMAT.read_or(path / _RECORD, "") == digest and (path / _FILES).is_dir()


def _lock(path: Path, operation: int) -> int:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, operation)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _sync_tree(top: Path) -> None:
    """After a power cut, an empty tasks file would run nothing and report a success."""
    for parent, _, names in os.walk(top):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        store.sync(Path(parent))
