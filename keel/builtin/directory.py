"""The type directory: keep a directory's mode and owner, or keep it away. What is in it is never touched."""

import errno
import functools
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from keel.builtin.shared import accounts, files, one_file
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import atomic, diffs, footprint, mounts, paths

_DEFAULT_MODE = 0o755


@dataclass(frozen=True)
class Directory:
    path: str
    mode: int | None = None
    owner: str | None = None
    group: str | None = None
    state: str = "present"


def ensure(report: Report, *, path: str, mode: object, owner: str | None, group: str | None, state: str) -> None:
    wanted = Directory(path.rstrip("/"), files.parse_mode(mode, special_bits=True), owner, group, state)
    reads = accounts.sources_for(owner, group)
    one_file.ensure(report, path + footprint.ITSELF, functools.partial(converge, wanted), reads=reads)


def converge(wanted: Directory, root: Path, /, *, check: bool = False, diff: bool = False) -> files.FileResult:
    with files.explained("remove" if wanted.state == "absent" else "write", wanted.path):
        target = paths.resolve(root, wanted.path, follow_last=False)
        notes = (_remove if wanted.state == "absent" else _keep)(wanted, root, target, check)
    return files.FileResult(bool(notes), diff=diffs.of_entry(wanted.path, notes) if notes and diff else "")


def _keep(wanted: Directory, root: Path, target: Path, check: bool) -> list[str]:
    uid, gid = accounts.ids(root, wanted.owner, wanted.group)
    old = files.look(target)
    if old is None:
        files.require_parents(target)
        if not check:
            atomic.make_directory(target, wanted.mode, uid, gid)
        owners = (f"new {name} {number}" for name, number in (("owner", uid), ("group", gid)) if number is not None)
        return [f"new directory mode {_DEFAULT_MODE if wanted.mode is None else wanted.mode:04o}", *owners]
    stands_in = stat.S_ISLNK(old.st_mode) and paths.is_directory(root, wanted.path)
    if stands_in and not _differences(paths.resolve(root, wanted.path).stat(), wanted.mode, uid, gid):
        return []
    _require_directory(wanted.path, target, old)
    if (notes := _differences(old, wanted.mode, uid, gid)) and not check:
        atomic.set_access(target, wanted.mode, uid, gid)
    return notes


def _remove(wanted: Directory, _: Path, target: Path, check: bool) -> list[str]:
    if (old := files.look(target)) is None:
        return []
    _require_directory(wanted.path, target, old)
    if mounts.is_point(target):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))
    with os.scandir(target) as entries:
        if entry := next(entries, None):
            message = f"{wanted.path} is not empty: it holds {entry.name!r}. Empty it, or remove state: absent."
            raise KeelError(reason="DirectoryNotEmpty", message=message)
    if not check:
        target.rmdir()
        atomic.sync(target.parent)
    return [f"deleted directory mode {stat.S_IMODE(old.st_mode):04o}"]


def _require_directory(path: str, target: Path, found: os.stat_result) -> None:
    if stat.S_ISLNK(found.st_mode):
        message = f"{path} is a symbolic link to {os.readlink(target)!r}. Give that path, or remove the link."
        raise KeelError(reason="PathIsSymlink", message=message)
    if not stat.S_ISDIR(found.st_mode):
        message = f"{path} is {files.kind_of(found)}, not a directory. Remove it, or choose another path."
        raise KeelError(reason="NotADirectory", message=message)


def _differences(old: os.stat_result, mode: int | None, uid: int | None, gid: int | None) -> list[str]:
    fields = (
        ("mode", "04o", stat.S_IMODE(old.st_mode), mode),
        ("owner", "", old.st_uid, uid),
        ("group", "", old.st_gid, gid),
    )
    return [
        line
        for name, form, before, after in fields
        if after not in (None, before)
        for line in (f"old {name} {before:{form}}", f"new {name} {after:{form}}")
    ]
