"""Bring one file under a root to the content, mode and owner that are wanted."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from keel.builtin.shared import accounts, params, validation
from keel.errors import KeelError
from keel.host import atomic, diffs, paths

DEFAULT_MODE = 0o644
_MOST_BYTES_TO_READ = 64 << 20
_KINDS = {stat.S_IFDIR: "a directory", stat.S_IFIFO: "a FIFO", stat.S_IFSOCK: "a socket"}
_KINDS |= {stat.S_IFREG: "a regular file", stat.S_IFLNK: "a symbolic link"}
_SPECIAL_BITS = {stat.S_ISUID: "setuid", stat.S_ISGID: "setgid", stat.S_ISVTX: "sticky"}
_CAUSES = {
    errno.EBUSY: ("PathIsMountPoint", "it is a mount point, such as a bind mount. Unmount it, or manage its source"),
    errno.EROFS: ("ReadOnlyFilesystem", "its file system is read-only. Remount it, or choose another path"),
    errno.ENOSPC: ("DiskFull", "no space is left on its disk. Free some"),
    errno.EDQUOT: ("DiskFull", "the disk quota is used up. Free some space"),
    errno.EPERM: ("NotPermitted", "it or its directory is immutable, append-only or another user's. Check lsattr"),
    errno.EACCES: ("PermissionDenied", "permission is denied. Run as root, or check the modes along the path"),
    errno.ENOTDIR: ("InvalidPath", "one of its parents is not a directory. Remove that, or choose another path"),
    errno.ELOOP: ("InvalidPath", "its symbolic links form a loop. Fix them"),
    errno.ENAMETOOLONG: ("InvalidPath", "its name is too long. Shorten it"),
}


@dataclass(frozen=True)
class FileResult:
    changed: bool
    warnings: tuple[str, ...] = ()
    diff: str = ""


@dataclass(frozen=True)
class _Existing:
    content: bytes  # Only as much as a comparison and a diff need.
    mode: int
    special_bits: int
    uid: int
    gid: int


@dataclass(frozen=True)
class _Wanted:
    content: bytes
    mode: int | None
    uid: int | None
    gid: int | None

    def has_owner_of(self, old: _Existing) -> bool:
        return self.uid in (None, old.uid) and self.gid in (None, old.gid)

    def matches(self, old: _Existing | None) -> bool:
        return (
            old is not None and old.content == self.content and self.mode in (None, old.mode) and self.has_owner_of(old)
        )


def parse_mode(text: object, *, special_bits: bool = False) -> int | None:
    """Return the permission bits. Setuid, setgid and sticky are dropped, unless they are asked for."""
    if text is None or text == "":
        return None
    if not isinstance(text, str):
        message = f'mode is {text}, not a string. Quote it, as in mode: "0644".'
        raise KeelError(reason="ModeNotQuoted", message=message)
    if not re.fullmatch(r"(0[oO])?0*[0-7]{1,4}", text):
        raise params.invalid(f'mode "{text}" is not an octal mode. Write it as in "0644".')
    return int(text, 8) & (0o7777 if special_bits else 0o777)


def read(root: Path, path: str, *, any_size: bool = False) -> bytes | None:
    """Return all of a regular file, through any links, or None if it is missing. Other faults are KeelErrors."""
    with explained("read", path):
        file = paths.resolve(root, path)
        size = there.st_size if any_size and (there := look(file)) else 0
        found = _read(file, path, most := size + _MOST_BYTES_TO_READ)
    if found and len(found.content) > most:
        message = f"{path} is over {_MOST_BYTES_TO_READ >> 20} MiB, too large to edit. Check the path."
        raise KeelError(reason="FileTooLarge", message=message)
    return found.content if found else None


def ensure(
    root: Path,
    path: str,
    content: bytes | None,
    *,
    mode: int | None = None,
    symlink: str | None = None,
    check: bool = False,
    diff: bool = False,
    owner: str | int | None = None,
    group: str | int | None = None,
    validate: str | None = None,
    default_mode: int = DEFAULT_MODE,
    keep_mode: bool = False,
    last_look: Callable[[], None] = lambda: None,
) -> FileResult:
    """Write or remove the file, or raise a KeelError that names the cause. Its `__cause__` is the system's error.

    No content means no file. Without `mode`, new content gets `default_mode`, or with `keep_mode` the old file's.
    `last_look` is called just before the file is replaced, and may raise.
    """
    if content is None:
        return _remove(root, path, follow=symlink == "follow", check=check, diff=diff)
    validator = validation.parse(validate)
    with explained("write", path):
        wanted = _Wanted(content, mode, *accounts.ids(root, owner, group))
        target, old = _locate(root, path, wanted, symlink)
        if not check:
            atomic.remove_stale_temporaries(target)
        if wanted.matches(old):
            return FileResult(changed=False)
        old_mode = _mode_behind(root, path)
        same_content = old is not None and old.content == content
        new_mode = default_mode if mode is None else mode
        special_bits = 0
        if old and mode is None and (keep_mode or same_content):
            new_mode, special_bits = old.mode, old.special_bits if wanted.has_owner_of(old) else 0

        def approve(candidate: Path) -> None:
            if validator and not same_content:
                validation.require_valid(root, path, validator, candidate)
            last_look()

        if not check:
            if old and same_content and wanted.has_owner_of(old):
                atomic.set_mode(target, new_mode)
            else:  # For a new owner too: chown and chmod would be two steps, with the wrong readers between them.
                atomic.write(target, content, new_mode | special_bits, uid=wanted.uid, gid=wanted.gid, approve=approve)
    return FileResult(
        changed=True,
        warnings=mode_warnings(path, old_mode, new_mode | special_bits, has_mode=mode is not None),
        diff=_diff(path, old, wanted, new_mode) if diff else "",
    )


def mode_warnings(path: str, old: int | None, new: int, *, has_mode: bool) -> tuple[str, ...]:
    """Tell of each change of a file's mode that the config did not ask for."""
    if old is None:
        return ()
    warnings = []
    if not has_mode and (before := old & 0o777) != (after := new & 0o777):
        default = "wider default" if after & ~before else "default"
        advice = f'Set mode: "{before:04o}" to keep it.'
        warnings.append(f"{path} goes from mode {before:04o} to the {default} {after:04o}. {advice}")
    if lost := [name for bit, name in _SPECIAL_BITS.items() if bit & old & ~new]:
        warnings.append(
            f"{path} loses its {' and '.join(lost)} bit, which mode cannot set. Use a script if it needs it."
        )
    return tuple(warnings)


@contextlib.contextmanager
def explained(verb: str, path: str) -> Iterator[None]:
    if not path.startswith("/") or "\0" in path or path.rpartition("/")[2] in ("", ".", ".."):
        message = f"path {path!r} is not the absolute path of a file. Write it as in /etc/motd."
        raise KeelError(reason="InvalidPath", message=message)
    with worded(verb, path):
        yield


@contextlib.contextmanager
def worded(verb: str, path: str) -> Iterator[None]:
    """Turn the system's error into a KeelError."""
    try:
        yield
    except OSError as error:
        reason, cause = _CAUSES.get(error.errno or 0, ("WriteFailed", f"{error.strerror}. Check it on the host"))
        raise KeelError(reason=reason, message=f"Cannot {verb} {path}: {cause}.") from error


def look(file: Path) -> os.stat_result | None:
    """Return what stands there, or None if nothing does."""
    try:
        return file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None


def kind_of(found: os.stat_result) -> str:
    return _KINDS.get(stat.S_IFMT(found.st_mode), "a device")


def require_parents(file: Path) -> None:
    """Raise what making the file would, if something other than a directory stands above it. It serves check mode."""
    if not next(filter(os.path.lexists, file.parents), file).is_dir():
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))


def _remove(root: Path, path: str, *, follow: bool, check: bool, diff: bool) -> FileResult:
    with explained("remove", path):
        try:
            target = paths.resolve(root, path, follow_last=follow)
            if os.path.islink(target):
                content, note = os.fsencode(os.readlink(target)) + b"\n", "deleted symbolic link"
            elif old := _read(target, path, 0):
                content, note = old.content, f"deleted file mode {old.mode:04o}"
            else:
                content, note = None, ""
        except NotADirectoryError:
            return FileResult(changed=False)
        if not check:
            atomic.remove_stale_temporaries(target)
        if content is None:
            return FileResult(changed=False)
        if not check:
            atomic.remove(target)
    return FileResult(changed=True, diff=diffs.unified(path, content, b"", notes=(note,)) if diff else "")


def _locate(root: Path, path: str, wanted: _Wanted, symlink: str | None) -> tuple[Path, _Existing | None]:
    """Return the path to write, and the regular file that is there now."""
    named = paths.resolve(root, path, follow_last=False)
    if not os.path.islink(named):
        return named, _read(named, path, len(wanted.content))
    try:
        target = paths.resolve(root, path)
        old = _read(target, f"The target of {path}", len(wanted.content))
        if symlink == "follow" or wanted.matches(old):
            return target, old
    except (OSError, KeelError):
        if symlink == "follow":  # Otherwise, what the link leads to is not written.
            raise
    if symlink == "replace":
        return named, None
    raise KeelError(
        reason="PathIsSymlink",
        message=f"{path} is a symbolic link to {os.readlink(named)}. "
        "Set symlink: follow to write that file, or symlink: replace to replace the link.",
    )


def _read(file: Path, name: str, wanted_size: int) -> _Existing | None:
    try:
        found = file.lstat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(found.st_mode):
        message = f"{name} is {kind_of(found)}, not a regular file. Remove it, or choose another path."
        raise KeelError(reason="NotARegularFile", message=message)
    # O_NONBLOCK: it may have become a FIFO since.
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
        content = stream.read(max(wanted_size, diffs.MAX_BYTES) + 1)
    return _Existing(content, found.st_mode & 0o777, found.st_mode & 0o7000, found.st_uid, found.st_gid)


def _mode_behind(root: Path, path: str) -> int | None:
    """Return the mode of the regular file that the path leads to, through a link that is to be replaced too."""
    with contextlib.suppress(OSError):
        if stat.S_ISREG(mode := paths.resolve(root, path).lstat().st_mode):
            return stat.S_IMODE(mode)
    return None


def _diff(path: str, old: _Existing | None, wanted: _Wanted, mode: int) -> str:
    notes = [f"new file mode {mode:04o}"] if old is None else []
    if old and old.mode != mode:
        notes += [f"old mode {old.mode:04o}", f"new mode {mode:04o}"]
    for name, before, after in (("owner", old and old.uid, wanted.uid), ("group", old and old.gid, wanted.gid)):
        if after not in (None, before):
            notes += [*([f"old {name} {before}"] if old else []), f"new {name} {after}"]
    return diffs.unified(path, old.content if old else None, wanted.content, notes=tuple(notes))
