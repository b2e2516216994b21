"""What stands at one path on the host: take a copy of it, and put it back."""

import contextlib
import errno
import hashlib
import io
import os
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from keel.host import atomic, selinux

MOST_BYTES = 256 << 20


@dataclass(frozen=True)
class Snapshot:
    kind: Literal["absent", "file", "link", "directory", "special"] = "absent"
    mode: int = 0
    uid: int = 0
    gid: int = 0
    content: str = ""
    """A file's sha256, which names its copy, or a link's target."""
    size: int = 0
    attributes: dict[str, str] = field(default_factory=dict)
    """The extended ones, in hexadecimal."""
    link_label: str = field(default="", compare=False)
    """A link's SELinux label. Earlier releases stored none."""

    @property
    def is_regular(self) -> bool:
        return self.kind == "file"


def take(file: Path) -> Snapshot:
    try:
        found = file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return Snapshot()
    access = stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid
    if stat.S_ISLNK(found.st_mode):
        return Snapshot("link", *access, os.readlink(file), link_label=selinux.label_of(file))
    if stat.S_ISDIR(found.st_mode):
        return Snapshot("directory", *access, attributes=_attributes(file))
    if not stat.S_ISREG(found.st_mode):
        return Snapshot("special", *access)
    if found.st_size > MOST_BYTES:  # It gets no copy, so it is not worth reading.
        return Snapshot("file", *access, f"modified-{found.st_mtime_ns}", found.st_size)
    with _opened(file) as stream:
        content = hashlib.file_digest(stream, "sha256").hexdigest()
    return Snapshot("file", *access, content, found.st_size, _attributes(file))


def copy(file: Path, snapshot: Snapshot, copies: Path) -> None:
    """Keep the file's bytes in the directory `copies`, or raise OSError."""
    _require_room(snapshot, shutil.disk_usage(copies).free)
    atomic.write(copies / snapshot.content, _verified(file, snapshot.content, "it changed while it was read"), 0o600)


def copy_to(file: Path, snapshot: Snapshot, dir_fd: int) -> None:
    """Do as `copy`, from inside the host, where only a descriptor reaches the directory. The caller syncs that."""
    disk, temporary = os.fstatvfs(dir_fd), f"{snapshot.content}.new"
    _require_room(snapshot, disk.f_bavail * disk.f_frsize)
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600, dir_fd=dir_fd), "wb") as stream:
            stream.writelines(_verified(file, snapshot.content, "it changed while it was read"))
            stream.flush()
            os.fsync(stream.fileno())
        os.rename(temporary, snapshot.content, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary, dir_fd=dir_fd)


def _require_room(snapshot: Snapshot, free: int) -> None:
    if snapshot.size > MOST_BYTES:
        raise OSError(errno.EFBIG, f"it is over {MOST_BYTES >> 20} MiB")
    if snapshot.size > free // 2:
        raise OSError(errno.ENOSPC, "it would take over half of the free space in Keel's state directory")


def restore(file: Path, snapshot: Snapshot, copies: Path, dir_fd: int | None = None) -> bool:
    """Return whether anything changed. A directory that is to go stays if anything is in it.

    With `dir_fd`, `copies` is relative to that.
    """
    atomic.remove_stale_temporaries(file)
    if (now := take(file)) == snapshot:
        return False
    if now.kind == "directory" and snapshot.kind != "directory":
        if snapshot.kind == "absent" and any(file.iterdir()):
            return False
        file.rmdir()
    elif now.kind != "absent" and snapshot.kind in ("absent", "directory") and now.kind != snapshot.kind:
        atomic.remove(file)
    if snapshot.kind == "file":
        content = _verified(copies / snapshot.content, snapshot.content, "its saved copy is damaged", dir_fd)
        atomic.write(
            file, content, snapshot.mode, uid=snapshot.uid, gid=snapshot.gid, approve=lambda new: _dress(new, snapshot)
        )
    elif snapshot.kind == "link":
        atomic.link(file, snapshot.content, snapshot.uid, snapshot.gid, snapshot.link_label)
    elif snapshot.kind == "directory":
        file.mkdir(0o700, parents=True, exist_ok=True)
        os.chown(file, snapshot.uid, snapshot.gid)
        _dress(file, snapshot)
    return True


def _dress(file: Path, snapshot: Snapshot) -> None:
    present = _attributes(file)
    for name in present.keys() - snapshot.attributes.keys() - {selinux.ATTRIBUTE}:  # A label cannot be removed.
        os.removexattr(file, name)
    for name, value in snapshot.attributes.items():
        if present.get(name) != value:
            os.setxattr(file, name, bytes.fromhex(value))
    file.chmod(snapshot.mode)


def _attributes(file: Path) -> dict[str, str]:
    return {name: value.hex() for name, value in atomic.attributes(file).items()}


def _opened(file: Path, dir_fd: int | None = None) -> io.BufferedReader:
    # O_NONBLOCK: it may have become a FIFO since.
    return open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=dir_fd), "rb")


def _verified(file: Path, sha256: str, fault: str, dir_fd: int | None = None) -> Iterator[bytes]:
    """Other content raises after the last piece, and so before the writer's rename."""
    digest = hashlib.sha256()
    with _opened(file, dir_fd) as stream:
        while piece := stream.read(1 << 20):
            digest.update(piece)
            yield piece
    if digest.hexdigest() != sha256:
        raise OSError(None, fault)
