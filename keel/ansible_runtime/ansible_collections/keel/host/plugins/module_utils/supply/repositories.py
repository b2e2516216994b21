"""Add a package repository, and take it back unless it can be refreshed. The caller has entered the host."""

import re

from keel.errors import KeelError
from keel.host import notebook

from .. import files
from ..packages import commands, detect, model
from ..packages.manager import Manager
from ..progress import Progress
from . import notes, sources, steps

_KIND = "package_repository"
_CREDENTIALS = re.compile(r"(?<=://)\S*@|\?[^\s']+")
# Exit 0 hides these: an apt before 2.1.16 only warns, as does any apt of a component that is not there.
_HIDDEN_FAILURE = re.compile(r"(?m)^W: (Failed to fetch|Skipping acquire|GPG error).*|.*database already registered")

_Files = dict[str, tuple[bytes | None, int]]


def ensure(
    progress: steps.Progress, repository: sources.Repository, state: str = "present", *, sensitive: bool = False
) -> None:
    manager = detect.manager_of(steps.HOST)(model.Request())
    source = sources.of(manager.name, repository)
    wanted: _Files = {source.key_path: (None, 0o644)} if source.key_path else {}
    wanted[source.path] = (None, 0o644)
    nothing = dict(wanted)
    if state == "present":
        sources.require_usable(manager.name, repository)
        private = sensitive or _CREDENTIALS.search(repository.url)
        wanted[source.path] = (source.text.encode(), 0o600 if private else 0o644)
        if repository.key:  # It is public, and apt reads it as another user.
            wanted[source.key_path] = (repository.key.strip().replace("\r\n", "\n").encode() + b"\n", 0o644)

    preview = steps.Progress(check=True)
    _put(preview, source, wanted)
    owed = notes.load(steps.HOST, _KIND, repository.name) is not None
    progress.diff = _CREDENTIALS.sub("", preview.diff) + (f"refresh {source.path}\n" if owed else "")
    if progress.check or not (preview.changed or owed):
        progress.changed = preview.changed or owed
        return
    commands.wait_for_unit()
    # What an interrupted run left was never proven, so it is nothing to go back to.
    previous = nothing if owed else {path: _found(path) for path in wanted}
    if source.included_from:
        found = {"from": source.included_from, "included": previous[source.path][0] is not None}
        notebook.current.keep(f"include:{source.path}", found, path=source.path)
    notes.save(steps.HOST, _KIND, repository.name)
    progress.changed = True
    try:
        _put(steps.Progress(), source, wanted)
        if state == "present":
            _refresh(manager, source)
    except KeelError:
        _put(steps.Progress(), source, previous)
        notes.drop(steps.HOST, _KIND, repository.name)
        progress.changed = owed
        raise
    notes.drop(steps.HOST, _KIND, repository.name)


def undo(progress: Progress, *, included: bool) -> None:
    """Put back the lines of a shared file that were there, or take out those that were not."""
    for path, note in notebook.current.of_kind("include").items():
        if note.found["included"] == included:
            done = steps.Progress()
            _include(done, sources.Source(path, "", [], included_from=note.found["from"]), included)
            progress.changes += [done.diff] * done.changed


def _found(path: str) -> tuple[bytes | None, int]:
    content = files.read(steps.HOST, path)
    return content, 0o644 if content is None else (steps.HOST / path).stat().st_mode & 0o777


def _put(progress: steps.Progress, source: sources.Source, wanted: _Files) -> None:
    """No file ever names one that is not there: additions go from the key up, and removals from the top down."""
    for path, (content, mode) in wanted.items():
        if content is not None:
            progress.put(path, content, mode)
    if source.included_from:
        _include(progress, source, wanted[source.path][0] is not None)
    for path, (content, _) in reversed(wanted.items()):
        if content is None:
            progress.put(path, None)


def _include(progress: steps.Progress, source: sources.Source, included: bool) -> None:
    line = f"Include = {source.path}".encode()
    lines = (files.read(steps.HOST, source.included_from) or b"").splitlines(keepends=True)
    others = b"".join(each for each in lines if each.strip() != line)
    if included == (others != b"".join(lines)):
        return
    ending = b"" if others.endswith(b"\n") else b"\n"
    progress.put(source.included_from, others + ending + line + b"\n" if included else others, None)


def _refresh(manager: Manager, source: sources.Source) -> None:
    for argv in source.refresh:
        result = manager.run(*argv)
        hidden = _HIDDEN_FAILURE.search(result.output)
        if result.status or hidden:
            said = _CREDENTIALS.sub("", result.stderr.strip() or result.stdout)
            cause = " ".join(said.split())[:400].rstrip(".") or f"it exited with {result.status}"
            raise KeelError(
                reason="RefreshFailed",
                message=f"{manager.name} cannot use the repository, so Keel took the change back: {cause}. "
                "Check url, key and the host's network.",
            )
