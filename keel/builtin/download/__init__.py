"""The type download: keep a file that comes from a URL. The agent reverts it, from its own copy.

Nothing is replaced before its checksum is known, or held whole in memory.
"""

import functools
import hashlib
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keel import terminal
from keel.api.access import Access
from keel.builtin.download import archives, checksums, routes, web
from keel.builtin.shared import accounts, files, one_file, records
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import atomic, paths

_KIND = "download"


@dataclass(frozen=True)
class Download:
    url: str
    path: str
    sha256: str | None
    member: str = ""
    mode: int | None = None
    default_mode: int = files.DEFAULT_MODE
    owner: str | None = None
    group: str | None = None
    route: routes.Route = field(default_factory=routes.Route)
    sha512: str | None = None

    @property
    def pinned(self) -> checksums.Checksums:
        return checksums.parse(self.sha256, self.sha512)


def ensure(report: Report, *, archive_member: str, mode: object, redirect: str, **options: Any) -> None:
    bits, route = files.parse_mode(mode), routes.Route(Access.decode(redirect))
    wanted = Download(member=archive_member, mode=bits, default_mode=report.default_mode, route=route, **options)
    one_file.ensure(report, wanted.path, functools.partial(converge, wanted))


def converge(wanted: Download, root: Path, /, *, check: bool = False, diff: bool = False) -> files.FileResult:
    source = web.shown(wanted.url)
    archives.require_inside(wanted.member)
    pinned = wanted.pinned
    fetched = functools.partial(checksums.fetched, root, wanted.url, wanted.route, pinned)
    with files.explained("write", wanted.path):
        uid, gid = accounts.ids(root, wanted.owner, wanted.group)
        target = paths.resolve(root, wanted.path, follow_last=False)
        old = _existing(target, wanted.path)
        old_mode = old.st_mode & 0o777 if old else None
        mode = next(each for each in (wanted.mode, old_mode, wanted.default_mode) if each is not None)
        measure = _of_member if wanted.member else pinned.measure
        before = measure(_read(target)) if old else None
        after = _remembered(root, wanted) if wanted.member else pinned
        current = before is not None and before == after
        owned = old is not None and uid in (None, old.st_uid) and gid in (None, old.st_gid)
        write = functools.partial(atomic.write, target, mode=mode, uid=uid, gid=gid)
        if not check:
            atomic.remove_stale_temporaries(target)
        if not (check or current or wanted.member):
            write(fetched())
        elif not (check or current):
            # Beside the file, since /tmp is often memory. It has no name, so a crash leaves nothing.
            with tempfile.TemporaryFile(dir=next(filter(Path.is_dir, target.parents))) as archive:
                archive.writelines(fetched())
                after = measure(archives.pieces(archive, wanted.member))
                records.save(root, _KIND, _record_name(wanted), origin=_origin(wanted), **after.given)
                if not (current := before == after):
                    write(archives.pieces(archive, wanted.member))
        if current and owned and mode == old_mode:
            return files.FileResult(changed=False)
        if current and not check:
            if owned:
                atomic.set_mode(target, mode)
            else:
                write(_read(target))
    lines = [f"--- {wanted.path if old else '/dev/null'}", f"+++ {wanted.path}"]
    if old:
        lines.append(f"-{_described(before, old.st_mode & 0o777, old.st_uid, old.st_gid)}")
    origin = f"{wanted.member} in {source}" if wanted.member else source
    lines.append(f"+{_described(after, mode, uid, gid)}, from {origin}")
    return files.FileResult(
        changed=True,
        warnings=files.mode_warnings(wanted.path, old.st_mode if old else None, mode, has_mode=wanted.mode is not None),
        diff=terminal.printable("\n".join(lines) + "\n") if diff else "",
    )


def _existing(target: Path, path: str) -> os.stat_result | None:
    try:
        found = target.lstat()
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(found.st_mode):
        message = f"{path} is a symbolic link to {os.readlink(target)}. Give that path, or remove the link."
        raise KeelError(reason="PathIsSymlink", message=message)
    if not stat.S_ISREG(found.st_mode):
        raise KeelError(reason="NotARegularFile", message=f"{path} is not a regular file. Choose another path.")
    return found


def _read(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from iter(lambda: stream.read(web.PIECE_BYTES), b"")


def _digest(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def _of_member(pieces: Iterable[bytes]) -> checksums.Checksums:
    return checksums.Checksums({"sha256": _digest(pieces)})


def _remembered(root: Path, wanted: Download) -> checksums.Checksums | None:
    record = records.load(root, _KIND, _record_name(wanted)) or {}
    is_current = record.get("origin") == _origin(wanted) and "sha256" in record
    return checksums.Checksums({"sha256": record["sha256"]}) if is_current else None


def _record_name(wanted: Download) -> str:
    return _digest([os.fsencode(wanted.path)])


def _origin(wanted: Download) -> str:
    return _digest([wanted.pinned.identity.encode(), os.fsencode(wanted.member)])


def _described(content: checksums.Checksums | None, mode: int, uid: int | None, gid: int | None) -> str:
    facts = {**(content.given if content else {}), "mode": f"{mode:04o}", "owner": uid, "group": gid}
    return ", ".join(f"{name} {value}" for name, value in facts.items() if value is not None)
