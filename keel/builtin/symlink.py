"""The type symlink: keep a symbolic link, or keep it away. It replaces or removes nothing but a link."""

import functools
import os
import stat
from pathlib import Path

from keel.builtin.shared import files, one_file, params
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import atomic, diffs, footprint, paths, selinux

_LONGEST_TARGET = 4095


def ensure(report: Report, *, path: str, target: str, state: str) -> None:
    wanted = target if state == "present" else None
    one_file.ensure(report, path + footprint.ITSELF, functools.partial(converge, path, wanted))


def converge(
    path: str, target: str | None, root: Path, /, *, check: bool = False, diff: bool = False
) -> files.FileResult:
    """No target means no link."""
    if target is not None and ("\0" in target or not 0 < len(os.fsencode(target)) <= _LONGEST_TARGET):
        raise params.invalid(
            "target is empty, too long, or holds a NUL character. Give the path that the link leads to."
        )
    with files.explained("remove" if target is None else "write", path):
        link = paths.resolve(root, path, follow_last=False)
        old = files.look(link)
        if old and not stat.S_ISLNK(old.st_mode):
            message = f"{path} is {files.kind_of(old)}, not a symbolic link. Move it away, or choose another path."
            raise KeelError(reason="NotASymlink", message=message)
        before = os.readlink(link) if old else None
        if not check:
            atomic.remove_stale_temporaries(link)
        if before == target:
            return files.FileResult(changed=False)
        warnings = () if target is None else _check_target(root, path, link, target)
        if target is None and not check:
            atomic.remove(link)
        elif target is not None and not check:
            kept = (old.st_uid, old.st_gid, selinux.label_of(link)) if old else (-1, -1, "")
            atomic.link(link, target, *kept)
    lines = [f"{sign}symbolic link to {each}" for sign, each in (("-", before), ("+", target)) if each is not None]
    # In check mode, an earlier step that makes the target has not run.
    return files.FileResult(True, () if check else warnings, diffs.of_entry(path, (), lines) if diff else "")


def _check_target(root: Path, path: str, link: Path, target: str) -> tuple[str, ...]:
    """Refuse a link that cannot be made or would lead to itself, and return a warning for one that leads nowhere."""
    files.require_parents(link)
    leads_to = os.path.join("/", link.parent.relative_to(root), target)
    if link in paths.trail(root, leads_to):
        raise params.invalid(f"The link {path} would lead back to itself. Check target; path is the link's own name.")
    if os.path.lexists(paths.resolve(root, leads_to)):
        return ()
    return (f"{path} leads to {target!r}, which does not exist. A relative target starts at the link's directory.",)
