"""Ansible's apt_repository module, for lines that begin with deb or deb-src."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from keel.builtin.package import commands
from keel.builtin.package.apt import Apt
from keel.builtin.package.model import PackageRequest, PackageResult
from keel.builtin.package.offers import Offers
from keel.builtin.shared import files
from keel.builtin.shared.params import as_bytes, invalid
from keel.builtin.shared.report import Report
from keel.errors import KeelError

_MAIN, _PARTS = Path("/etc/apt/sources.list"), Path("/etc/apt/sources.list.d")
_SOURCE = re.compile(r"deb(?:-src)? (?:\[[^]]*\] )?(?!\[)(?P<uri>\S+) (?:\S*/|\S*[^/\s](?: \S+)+)")


@dataclass(frozen=True, kw_only=True)
class RepositoryTask:
    repo: str = ""
    state: str | None = None
    filename: str = ""
    mode: int | None = None
    update_cache: bool = True


def ensure(report: Report, task: RepositoryTask) -> dict[str, list[str]]:
    """Add or remove the line, and return the files that came and went. If the refresh fails, all is put back."""
    source = _validated(task)
    own = _PARTS / f"{task.filename or default_name(source)}.list"  # An absolute filename can be anywhere.
    listed = [file for file in (_MAIN, *sorted(_PARTS.glob("*.list")), own) if file.is_file()]
    before = {file: _read(file) for file in listed}
    after = {file: edited(text, source, present=task.state != "absent") for file, text in before.items()}
    new = None
    if task.state != "absent" and not any(source in map(_source_in, text.splitlines()) for text in after.values()):
        new = own
        text = before.get(new, "")
        after[new] = text + ("\n" if text and not text.endswith("\n") else "") + f"{source}\n"
    changed = {file: text for file, text in after.items() if text != before.get(file)}
    modes = {file: file.stat().st_mode & 0o777 for file in changed if file in before}
    try:
        for file, text in changed.items():
            # A link's target is emptied, as removing it would leave the link dangling.
            content = as_bytes(text) if text or file.is_symlink() else None
            report.write(str(file), content, symlink="follow", mode=task.mode if file == new else None)
        if changed and task.update_cache and not report.check:
            commands.wait_for_unit()
            Offers(Apt(PackageRequest(refresh=True)), PackageResult()).refresh_if_asked()
    except KeelError:
        for file in () if report.check else changed:
            content = as_bytes(before[file]) if file in before else None
            files.ensure(report.root, str(file), content, symlink="follow", mode=modes.get(file))
        report.changes.clear()
        raise
    return {
        "sources_added": [str(file) for file in changed if not before.get(file)],
        "sources_removed": [str(file) for file, text in changed.items() if not text],
    }


def edited(text: str, source: str, *, present: bool) -> str:
    """Remove the source's lines, or else enable those that are commented out. Other lines keep their bytes."""
    lines = text.splitlines(keepends=True)
    if not present:
        return "".join(line for line in lines if _source_in(line) != source)
    if source in map(_source_in, lines):  # A second line would have apt warn of a duplicate.
        return text
    bare = (line.lstrip().removeprefix("#").lstrip() for line in lines)
    return "".join(new if _source_in(new) == source else old for old, new in zip(lines, bare, strict=True))


def default_name(source: str) -> str:
    """Return the name that the stock module gives the file, so that each finds the other's."""
    match = _SOURCE.fullmatch(source)
    address = re.sub(r"\w+://", "", match["uri"] if match else "").split("@", 1)[-1]
    return "_".join(re.findall(r"[A-Za-z0-9]+", address))


def _validated(task: RepositoryTask) -> str:
    if not _SOURCE.fullmatch(source := _source_in(task.repo)):  # It is not quoted, as it can hold a password.
        raise invalid("Invalid repository string. Write repo as deb [options] URI suite component.")
    if "/" in task.filename and not os.path.isabs(task.filename):
        raise invalid(f"filename cannot be {task.filename[:80]!r}. Give a name with no directory.")
    return source


def _source_in(line: str) -> str:
    return " ".join(line.partition("#")[0].split())


def _read(file: Path) -> str:
    with files.explained("read", str(file)):
        return file.read_bytes().decode(errors="surrogateescape")
