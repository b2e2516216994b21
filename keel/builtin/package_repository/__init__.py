"""The type package_repository: add a repository, and take it back unless it can be refreshed.

Only this repository is refreshed, except by pacman, which refreshes all. If that fails the earlier files come back, or
none if the run before was interrupted. A repository whose files are right is not contacted.
"""

import base64
import contextlib
import dataclasses
import re
from typing import NamedTuple

from keel.api.access import DIRECT, Access
from keel.builtin.package import commands, detect, model, rpm
from keel.builtin.package.manager import Manager
from keel.builtin.package_repository import clashes, mirrors, sources
from keel.builtin.shared import accounts, files, records
from keel.builtin.shared.report import Report
from keel.builtin.shared.root import HOST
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
    report: Report, *, name: str, url: str, key: str, suite: str, components: list[str], state: str, redirect: str
) -> None:
    access, words = Access.decode(redirect), tuple(word for item in components for word in item.split(" ") if word)
    converge(report, sources.Repository(name, url, access.signing_key or key, suite, words, access), state)


def converge(report: Report, repository: sources.Repository, state: str = "present") -> None:
    manager = detect.manager_of(HOST)(model.PackageRequest())
    if state != "present":  # A setting that the manager lacks must not stand in the way of a removal.
        repository = dataclasses.replace(repository, access=DIRECT)
    source = sources.of(manager.name, repository)
    private = dataclasses.astuple(mirrors.paths_of(repository.name))
    nothing = dict.fromkeys(filter(None, (*private, source.key_path, source.path)), _File())
    wanted = nothing | (_present(manager.name, repository, source, report.sensitive) if state == "present" else {})

    preview = _preview(source, wanted, [*private, *([source.key_path] if repository.access.signing_key else [])])
    pending = records.load(HOST, _KIND, repository.name) is not None
    changes = preview.changes + [f"refresh {source.path}\n"] * pending
    restart = pending or repository.access == DIRECT or not _is_same_repository(source, wanted)
    if manager.name == "apt":
        report.warnings += _overlapping_settings(repository, source)
    if state == "present":
        clashes.refuse(manager, source)
    if report.check or not changes:
        report.changes, report.restart = changes, restart
        return
    commands.wait_for_unit()
    # What an interrupted run left was never proven, so it is nothing to go back to.
    previous = nothing if pending else {path: _found(path) for path in wanted}
    if source.included_from:
        found = {"from": source.included_from, "included": previous[source.path].content is not None}
        revert_notes.current.keep(f"include:{source.path}", found, path=source.path)
    if revert_notes.current.data.rollback == "armed":
        state_before = {"path": source.path, "refresh": source.refresh, "pending": pending, "keys": _keys(manager)}
        state_before["key"] = repository.key if state == "present" else ""
        revert_notes.current.keep_for_a_rollback(f"repository:{repository.name}", state_before)
    records.save(HOST, _KIND, repository.name)
    report.changes = changes
    try:
        _put(Report(), source, wanted)
        if state == "present":
            _refresh(manager, source, repository.access)
    except KeelError:
        _put(Report(), source, previous)
        records.drop(HOST, _KIND, repository.name)
        report.changes = changes if pending else []
        raise
    records.drop(HOST, _KIND, repository.name)
    report.restart = restart


def revert(report: Report, *, included: bool) -> None:
    """Put back the lines of a shared file that were there, or take out those that were not."""
    for path, note in revert_notes.current.of_kind("include").items():
        if note.found["included"] == included:
            _include(report, sources.RepositoryFile(path, "", [], included_from=note.found["from"]), included)


def roll_back(report: Report) -> None:
    """The files are back. Put back what the manager has made of them: its lists, and the keys that rpm trusts."""
    for name, note in revert_notes.current.of_kind("repository").items():
        manager = detect.manager_of(HOST)(model.PackageRequest())
        new_keys = sorted(set(_keys(manager)) - set(note.found["keys"]))
        if added := [each for each in new_keys if _is_in(each, note.found["key"])]:
            manager.checked(manager.run("rpm", "--erase", "--allmatches", *added), "remove a key")
            report.add(f"remove {', '.join(added)}\n", restart=False)
        if files.read(HOST, note.found["path"]) is not None:
            refresh = (argv for argv in note.found["refresh"] if argv[0] != "rpm")  # The old key is still imported.
            # The others file their lists under the URL, so they never take the new repository's for the old one's.
            if any(manager.run(*argv).status for argv in refresh) and manager.name in ("zypper", "pacman"):
                report.kept.append(f"{manager.name} still has the new lists of {name}. Refresh them on the node.")
        if not note.found["pending"]:
            records.drop(HOST, _KIND, name)


def _keys(manager: Manager) -> list[str]:
    listed = manager.ask("rpm", "-q", "gpg-pubkey").stdout if isinstance(manager, rpm.RpmManager) else ""
    return re.findall(r"(?m)^gpg-pubkey-\S+", listed)


def _is_in(imported: str, armored: str) -> bool:
    """rpm names a key after its ID, which the key's own signatures hold. Any other key is another tool's."""
    blocks = ("".join(re.findall(r"(?m)^\s*([\w+/]+=*)\s*$", each)) for each in armored.split("-----END"))
    return any(bytes.fromhex(imported.split("-")[2][-8:]) in base64.b64decode(f"{each}==") for each in blocks)


def _present(manager: str, repository: sources.Repository, source: sources.RepositoryFile, sensitive: bool) -> _Files:
    sources.require_usable(manager, repository)
    at, reader = mirrors.paths_of(repository.name), None
    if manager == "apt" and source.private_files:
        with contextlib.suppress(KeelError):  # apt reads certificates as this user, if the host has it.
            reader, _ = accounts.ids(HOST, "_apt")
    wanted = {
        path: _File(text.encode(), 0o600, reader if path in (at.ca, at.client) else None)
        for path, text in source.private_files.items()
    }
    private = sensitive or _CREDENTIALS.search(repository.url) or mirrors.without_settings(source.text) != source.text
    wanted[source.path] = _File(source.text.encode(), 0o600 if private else 0o644)
    if repository.key:  # It is public, and apt reads it as another user.
        wanted[source.key_path] = _File(repository.key.strip().replace("\r\n", "\n").encode() + b"\n")
    return wanted


def _preview(source: sources.RepositoryFile, wanted: _Files, hidden: list[str]) -> Report:
    preview = Report(check=True)
    _put(preview, source, {path: file for path, file in wanted.items() if path not in hidden})
    preview.changes = [mirrors.hidden_in_diff(_CREDENTIALS.sub("", each)) for each in preview.changes]
    for path in hidden:
        _write(step := Report(check=True), path, wanted[path])
        if step.changed:
            preview.add(f"{'write' if wanted[path].content else 'remove'} {path} (hidden)\n")
    return preview


def _is_same_repository(source: sources.RepositoryFile, wanted: _Files) -> bool:
    """Tell whether at most the way to it changes, as with a new password."""
    old = (files.read(HOST, source.path) or b"").decode(errors="replace")
    rest = Report(check=True)
    if source.key_path:
        _write(rest, source.key_path, wanted[source.key_path])
    if source.included_from:
        _include(rest, source, True)
    return not rest.changed and mirrors.without_settings(old) == mirrors.without_settings(source.text)


def _overlapping_settings(repository: sources.Repository, source: sources.RepositoryFile) -> list[str]:
    """Warn of other redirects that bear on this one: apt keeps all but a login by the server's name."""
    host, own = mirrors.apt_host(repository.url), mirrors.paths_of(repository.name).apt_settings
    if not host or repository.access == DIRECT:
        return []

    def settings(text: str) -> set[str]:
        lines = re.sub('"/[^"]*"', "", text).splitlines()  # Each has its own copy of a certificate.
        return {line for line in lines if re.search(f"::{re.escape(host)}(::| )", line)}

    ours = settings(source.private_files.get(own, ""))
    others = sorted(HOST.glob(mirrors.paths_of("*").apt_settings[1:]))
    return [
        f"{file} has other settings for this mirror's host, and apt applies them to every repository there. "
        "Give both redirects the same settings, or the mirror a second name."
        for file in others
        if str(file) != own and settings(commands.read(file)) - ours
    ]


def _found(path: str) -> _File:
    if (content := files.read(HOST, path)) is None:
        return _File()
    found = (HOST / path).stat()
    return _File(content, found.st_mode & 0o777, found.st_uid)


def _put(report: Report, source: sources.RepositoryFile, wanted: _Files) -> None:
    """Write from the key up, and remove from the top down, so that no file ever names one that is not there."""
    for path, file in wanted.items():
        if file.content is not None:
            _write(report, path, file)
    if source.included_from:
        _include(report, source, wanted[source.path].content is not None)
    for path, file in reversed(wanted.items()):
        if file.content is None:
            _write(report, path, _File())


def _write(report: Report, path: str, file: _File) -> None:
    report.write(path, file.content, mode=file.mode, owner=file.owner, symlink="replace")


def _include(report: Report, source: sources.RepositoryFile, included: bool) -> None:
    line = f"Include = {source.path}".encode()
    lines = (files.read(HOST, source.included_from) or b"").splitlines(keepends=True)
    others = b"".join(each for each in lines if each.strip() != line)
    if included == (others != b"".join(lines)):
        return
    ending = b"" if others.endswith(b"\n") else b"\n"
    report.write(source.included_from, others + ending + line + b"\n" if included else others, symlink="follow")


def _refresh(manager: Manager, source: sources.RepositoryFile, access: Access) -> None:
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
