"""Add a package repository, and take it back unless it can be refreshed. The caller has entered the host."""

import contextlib
import dataclasses
import re
from typing import NamedTuple

from keel.api.access import DIRECT, Access
from keel.builtin.package import commands, detect, model
from keel.builtin.package.manager import Manager
from keel.builtin.package_repository import clashes, mirrors, sources
from keel.builtin.shared import accounts, files, records, steps
from keel.builtin.shared.progress import Progress
from keel.errors import KeelError
from keel.host.output import abridged
from keel.state import revert_notes

_KIND = "package_repository"
_CREDENTIALS = re.compile(r"(?<=://)\S*@|\?[^\s']+")
# Exit 0 hides these: an apt before 2.1.16 only warns, as does any apt of a component that is not there.
# apk only warns of a file:// repository that it cannot open or trust.
_HIDDEN_FAILURE = re.compile(
    r"(?m)^W: (Failed to fetch|Skipping acquire|GPG error)|database already registered|^WARNING: (opening|Ignoring) "
)


class _File(NamedTuple):
    content: bytes | None = None
    mode: int = 0o644
    owner: int | None = None


_Files = dict[str, _File]


def ensure(
    progress: steps.Progress, repository: sources.Repository, state: str = "present", *, sensitive: bool = False
) -> None:
    manager = detect.manager_of(steps.HOST)(model.Request())
    if state != "present":  # A setting that the manager lacks must not stand in the way of a removal.
        repository = dataclasses.replace(repository, access=DIRECT)
    source = sources.of(manager.name, repository)
    private = dataclasses.astuple(mirrors.places(repository.name))
    nothing = dict.fromkeys(filter(None, (*private, source.key_path, source.path)), _File())
    wanted = nothing | (_present(manager.name, repository, source, sensitive) if state == "present" else {})

    preview = _preview(source, wanted, [*private, *([source.key_path] if repository.access.signing_key else [])])
    owed = records.load(steps.HOST, _KIND, repository.name) is not None
    progress.diff = preview.diff + (f"refresh {source.path}\n" if owed else "")
    progress.needs_restart = owed or repository.access == DIRECT or not _is_same_repository(source, wanted)
    if manager.name == "apt":
        progress.warnings += _rivals(repository, source)
    if state == "present":
        clashes.refuse(manager, source)
    if progress.check or not (preview.changed or owed):
        progress.changed = preview.changed or owed
        return
    commands.wait_for_unit()
    # What an interrupted run left was never proven, so it is nothing to go back to.
    previous = nothing if owed else {path: _found(path) for path in wanted}
    if source.included_from:
        found = {"from": source.included_from, "included": previous[source.path].content is not None}
        revert_notes.current.keep(f"include:{source.path}", found, path=source.path)
    records.save(steps.HOST, _KIND, repository.name)
    progress.changed = True
    try:
        _put(steps.Progress(), source, wanted)
        if state == "present":
            _refresh(manager, source, repository.access)
    except KeelError:
        _put(steps.Progress(), source, previous)
        records.drop(steps.HOST, _KIND, repository.name)
        progress.changed = owed
        raise
    records.drop(steps.HOST, _KIND, repository.name)


def undo(progress: Progress, *, included: bool) -> None:
    """Put back the lines of a shared file that were there, or take out those that were not."""
    for path, note in revert_notes.current.of_kind("include").items():
        if note.found["included"] == included:
            done = steps.Progress()
            _include(done, sources.Source(path, "", [], included_from=note.found["from"]), included)
            progress.changes += [done.diff] * done.changed


def _present(manager: str, repository: sources.Repository, source: sources.Source, sensitive: bool) -> _Files:
    sources.require_usable(manager, repository)
    at, reader = mirrors.places(repository.name), None
    if manager == "apt" and source.private_files:
        with contextlib.suppress(KeelError):  # apt reads certificates as this user, if the host has it.
            reader = accounts.user_id(steps.HOST, "_apt")
    wanted = {
        path: _File(text.encode(), 0o600, reader if path in (at.ca, at.client) else None)
        for path, text in source.private_files.items()
    }
    private = sensitive or _CREDENTIALS.search(repository.url) or mirrors.without_settings(source.text) != source.text
    wanted[source.path] = _File(source.text.encode(), 0o600 if private else 0o644)
    if repository.key:  # It is public, and apt reads it as another user.
        wanted[source.key_path] = _File(repository.key.strip().replace("\r\n", "\n").encode() + b"\n")
    return wanted


def _preview(source: sources.Source, wanted: _Files, hidden: list[str]) -> steps.Progress:
    preview = steps.Progress(check=True)
    _put(preview, source, {path: file for path, file in wanted.items() if path not in hidden})
    preview.diff = mirrors.hidden_in_diff(_CREDENTIALS.sub("", preview.diff))
    for path in hidden:
        (step := steps.Progress(check=True)).put(path, *wanted[path])
        preview.changed |= step.changed
        preview.diff += f"{'write' if wanted[path].content else 'remove'} {path} (hidden)\n" * step.changed
    return preview


def _is_same_repository(source: sources.Source, wanted: _Files) -> bool:
    """Tell whether at most the way to it changes, as with a new password."""
    old = (files.read(steps.HOST, source.path) or b"").decode(errors="replace")
    rest = steps.Progress(check=True)
    if source.key_path:
        rest.put(source.key_path, *wanted[source.key_path])
    if source.included_from:
        _include(rest, source, True)
    return not rest.changed and mirrors.without_settings(old) == mirrors.without_settings(source.text)


def _rivals(repository: sources.Repository, source: sources.Source) -> list[str]:
    """apt keeps all but a login by the server's name, so another repository's redirect can bear on this one."""
    host, own = mirrors.apt_host(repository.url), mirrors.places(repository.name).apt_settings
    if not host or repository.access == DIRECT:
        return []

    def settings(text: str) -> set[str]:
        lines = re.sub('"/[^"]*"', "", text).splitlines()  # Each has its own copy of a certificate.
        return {line for line in lines if re.search(f"::{re.escape(host)}(::| )", line)}

    ours = settings(source.private_files.get(own, ""))
    others = sorted(steps.HOST.glob(mirrors.places("*").apt_settings[1:]))
    return [
        f"{file} has other settings for this mirror's host, and apt applies them to every repository there. "
        "Give both redirects the same settings, or the mirror a second name."
        for file in others
        if str(file) != own and settings(commands.read(file)) - ours
    ]


def _found(path: str) -> _File:
    if (content := files.read(steps.HOST, path)) is None:
        return _File()
    found = (steps.HOST / path).stat()
    return _File(content, found.st_mode & 0o777, found.st_uid)


def _put(progress: steps.Progress, source: sources.Source, wanted: _Files) -> None:
    """No file ever names one that is not there: additions go from the key up, and removals from the top down."""
    for path, file in wanted.items():
        if file.content is not None:
            progress.put(path, *file)
    if source.included_from:
        _include(progress, source, wanted[source.path].content is not None)
    for path, file in reversed(wanted.items()):
        if file.content is None:
            progress.put(path, None)


def _include(progress: steps.Progress, source: sources.Source, included: bool) -> None:
    line = f"Include = {source.path}".encode()
    lines = (files.read(steps.HOST, source.included_from) or b"").splitlines(keepends=True)
    others = b"".join(each for each in lines if each.strip() != line)
    if included == (others != b"".join(lines)):
        return
    ending = b"" if others.endswith(b"\n") else b"\n"
    progress.put(source.included_from, others + ending + line + b"\n" if included else others, None)


def _refresh(manager: Manager, source: sources.Source, access: Access) -> None:
    for argv in source.refresh:
        result = manager.run(*argv)
        hidden = _HIDDEN_FAILURE.search(result.output)
        if result.status or hidden:
            said = mirrors.hidden_in_output(_CREDENTIALS.sub("", result.stderr.strip() or result.stdout), access)
            cause = abridged(" ".join(said.split()), 400).rstrip(".") or f"it exited with {result.status}"
            raise KeelError(
                reason="RefreshFailed",
                message=f"{manager.name} cannot use the repository, so Keel took the change back: {cause}. "
                "Check url, key and the host's network.",
            )
