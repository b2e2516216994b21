"""Replace a file so that a reader, or a crash, finds the old one or the new one and nothing between."""

import contextlib
import errno
import hashlib
import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from keel.host import selinux

Owner = tuple[int | None, int | None]

_ACL = "system.posix_acl_access"
_DERIVED = ("security.ima", "security.evm")  # The kernel works these out from the rest.


class NotDurableError(OSError):
    """The file has changed, but the disk did not confirm it."""


def write(
    path: Path,
    content: bytes | Iterable[bytes],
    mode: int,
    *,
    uid: int | None = None,
    gid: int | None = None,
    approve: Callable[[Path], None] | None = None,
) -> None:
    """Keep the extended attributes of a file that is there, and its owner unless one is given.

    A new file gets the SELinux label that the policy has for its name.

    `approve` gets the finished file just before the rename, and may raise. A failure leaves nothing behind.
    """
    with _parents_made(path.parent) as made:
        descriptor, temporary = tempfile.mkstemp(prefix=_temporary_prefix(path), suffix=".tmp", dir=path.parent)
        try:
            _fill(descriptor, Path(temporary), path, content, mode, (uid, gid))
            if approve:
                approve(Path(temporary))
            os.rename(temporary, path)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(temporary)
            raise
    for directory in (path.parent, *(each.parent for each in made)):
        sync(directory)


def stage(temporary: Path, path: Path, content: Iterable[bytes], mode: int, owner: Owner, *, inherit: bool) -> None:
    """Make the file that `write` would rename to `path`. The caller renames or removes it.

    Without `inherit`, it is made as a new file, whatever is at `path`.
    """
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    _fill(descriptor, temporary, path, content, mode, owner, inherit=inherit)


def _fill(
    descriptor: int,
    temporary: Path,
    path: Path,
    content: bytes | Iterable[bytes],
    mode: int,
    owner: Owner,
    *,
    inherit: bool = True,
) -> None:
    with open(descriptor, "wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)
        file.flush()
        old = _regular_file(path) if inherit else None
        _own(descriptor, old, *owner)  # First, as it clears security.capability.
        if old:
            _inherit_attributes(path, descriptor)
        else:
            with _explained("its SELinux label cannot be set"):
                selinux.set_label(temporary, selinux.default_label(path, stat.S_IFREG))
        os.fchmod(descriptor, mode)
        os.fsync(descriptor)


def link(path: Path, target: str, uid: int, gid: int, label: str = "") -> None:
    """Make `path` a symbolic link. `label` is SELinux's."""
    temporary = path.with_name(f"{_temporary_prefix(path)}link.tmp")
    with _parents_made(path.parent):
        try:
            temporary.symlink_to(target)
            os.lchown(temporary, uid, gid)
            selinux.set_label(temporary, label or selinux.default_label(path, stat.S_IFLNK))
            temporary.rename(path)
        finally:
            temporary.unlink(missing_ok=True)
    sync(path.parent)


def make_directory(path: Path, mode: int | None, uid: int | None, gid: int | None) -> None:
    """Without a mode it gets 0755, and its parent's setgid bit. A failure leaves nothing behind."""
    with _parents_made(path if mode is None else path.parent) as made:
        if mode is not None:
            path.mkdir(0o700)
            made.append(path)
        set_access(path, mode, uid, gid)
    for each in made:
        sync(each.parent)


def set_access(directory: Path, mode: int | None, uid: int | None, gid: int | None) -> None:
    """Set what is given. In between, nobody may do what neither the old mode nor the new one allows."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        old = os.fstat(descriptor)
        if uid not in (None, old.st_uid) or gid not in (None, old.st_gid):
            if mode is not None:
                os.fchmod(descriptor, mode & old.st_mode)
            try:
                _own(descriptor, old, uid, gid)
            except OSError:
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
                raise
        if mode is not None:
            os.fchmod(descriptor, mode)
        new = os.fstat(descriptor)
        if (
            mode not in (None, stat.S_IMODE(new.st_mode))
            or uid not in (None, new.st_uid)
            or gid not in (None, new.st_gid)
        ):
            raise OSError(None, "its file system does not keep that mode or owner")
        _sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    path.unlink()
    sync(path.parent)


def set_mode(path: Path, mode: int) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        os.fchmod(descriptor, mode)
        _sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def remove_stale_temporaries(path: Path) -> None:
    """Remove what a killed write of `path` left beside it."""
    prefix = _temporary_prefix(path)
    with contextlib.suppress(OSError):
        for name in os.listdir(path.parent):
            if name.startswith(prefix):
                os.unlink(path.parent / name)


def _temporary_prefix(path: Path) -> str:
    # A digest, because the file's own name may leave no room, or match a service's *.conf.
    return f".keel-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}-"


@contextlib.contextmanager
def _parents_made(directory: Path) -> Iterator[list[Path]]:
    made: list[Path] = []
    try:
        for each in (*reversed(directory.parents), directory):
            if not os.path.lexists(each):
                each.mkdir(0o755)
                made.append(each)
                if (mode := stat.S_IMODE(each.stat().st_mode)) & 0o755 != 0o755:  # A umask or a default ACL.
                    each.chmod(mode | 0o755)
        yield made
    except BaseException:
        for each in reversed(made):
            with contextlib.suppress(OSError):
                each.rmdir()
        raise


def _regular_file(path: Path) -> os.stat_result | None:
    try:
        found = path.lstat()
    except FileNotFoundError:
        return None
    return found if stat.S_ISREG(found.st_mode) else None


def _own(descriptor: int, old: os.stat_result | None, uid: int | None, gid: int | None) -> None:
    new = os.fstat(descriptor)
    wanted = ((old or new).st_uid if uid is None else uid, (old or new).st_gid if gid is None else gid)
    if wanted != (new.st_uid, new.st_gid):
        with _explained(f"its owner cannot be {'kept' if uid is None and gid is None else 'set'}"):
            os.fchown(descriptor, *wanted)


def _inherit_attributes(path: Path, descriptor: int) -> None:
    wanted, present = attributes(path), attributes(descriptor)
    if _ACL in present and _ACL not in wanted:  # It came from the directory's default.
        os.removexattr(descriptor, _ACL)
    for name in sorted(wanted, key=lambda name: name == _ACL):  # Last, as it can take away our right to write.
        if present.get(name) != wanted[name]:
            with _explained(f"its attribute {name} cannot be kept"):
                os.setxattr(descriptor, name, wanted[name])


@contextlib.contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(None, f"{what} ({error.strerror})") from error


def attributes(file: Path | int) -> dict[str, bytes]:
    """Return the extended attributes that a copy of the file needs."""
    try:
        return {name: os.getxattr(file, name) for name in os.listxattr(file) if name not in _DERIVED}
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return {}
        raise


def sync(directory: Path) -> None:
    try:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:  # A directory that we may write but not read.
        os.sync()
        return
    try:
        _sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def _sync_descriptor(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems have nothing to sync.
            raise NotDurableError(error.errno, error.strerror) from error
