"""The type archive: keep the members of an archive from a URL in a directory, which it shares with others' files.

No footprint can name the members, so the module saves their originals itself. The agent reverts them, as it does a
file, and `revert` here rolls them back.
"""

import contextlib
import functools
import hashlib
import os
import stat
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keel.api.access import Access
from keel.builtin.archive import record, transaction
from keel.builtin.archive.listing import Entry, Listing
from keel.builtin.archive.plan import Plan, look
from keel.builtin.archive.record import Record, Step
from keel.builtin.archive.transaction import Transaction
from keel.builtin.download import checksums, routes, web
from keel.builtin.shared import accounts, files, params, records, root
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.host import diffs, paths
from keel.state import path_notes, revert_notes

_MOST_DIFF_LINES = 200
_MOST_WARNINGS = 10


@dataclass(frozen=True)
class Archive:
    url: str
    path: str
    pinned: checksums.Checksums
    strip_components: int = 0
    owner: str | None = None
    group: str | None = None
    config: str = ""
    route: routes.Route = field(default_factory=routes.Route)


def ensure(report: Report, *, sha256: str | None, sha512: str | None, redirect: str, **options: Any) -> None:
    wanted = Archive(pinned=checksums.parse(sha256, sha512), route=routes.Route(Access.decode(redirect)), **options)
    report.root, report.restart, report.path = root.enter_if_possible(), True, wanted.path
    converge(report, wanted)


def converge(report: Report, wanted: Archive) -> None:
    web.shown(wanted.url)
    if not wanted.path.startswith("/") or "\0" in wanted.path or wanted.strip_components < 0:
        raise params.invalid("path is not absolute, or strip_components is below 0. Correct it.")
    with files.worded("unpack into", wanted.path), contextlib.ExitStack() as stack:
        _Run(report, wanted, stack).converge()


def revert(report: Report, *, early: bool) -> None:
    """Early, remove what a kill has left, so that directories can go. Then forget the archive, or roll it back."""
    notes = revert_notes.current
    for name, note in notes.of_kind(record.KIND).items():
        if (now := record.load(report.root, name)).steps:
            Transaction(report.root, name, now.steps).end(now)
        if early:
            continue
        if notes.data.rollback == "running":
            report.changes += (f"{path} is back\n" for path in path_notes.roll_back(report.root))
        if note.found:
            records.save(report.root, record.KIND, name, **note.found)
        elif notes.data.rollback == "running" or not _is_all_there(report.root, now):
            records.drop(report.root, record.KIND, name)


def _is_all_there(host: Path, unpacked: Record) -> bool:
    """After a revert it means that another config has taken the files over, and may yet need their record."""
    found = ((entry, look(host, path)) for path, entry in unpacked.installed.items())
    return all(now and entry.holds_the_same(now.entry) for entry, now in found)


class _Run:
    def __init__(self, report: Report, wanted: Archive, stack: contextlib.ExitStack) -> None:
        self._report, self._wanted, self._stack, self._root = report, wanted, stack, report.root
        self._notes = revert_notes.current
        self._directory = paths.resolve(self._root, wanted.path)
        self._top = os.path.normpath(os.path.join("/", self._directory.relative_to(self._root)))
        self._name = hashlib.sha256(os.fsencode(f"{wanted.config}\0{self._top}")).hexdigest()
        self._origin = f"{wanted.pinned}, strip_components {wanted.strip_components}"

    def converge(self) -> None:
        owner = accounts.ids(self._root, self._wanted.owner, self._wanted.group)
        self._require_directory()
        stored = self._recovered()
        # A config that was renamed, or made a step, goes on from where the other one is.
        others = () if stored.origin else self._records
        twins = (each for each in others if (each.origin, each.top, each.phase) == (self._origin, self._top, "done"))
        old = max(twins, key=lambda each: each.at, default=stored)
        is_known, listing = old.origin == self._origin, None
        if is_known:
            members = old.members
        elif self._report.check:
            self._report.add(self._diff(old, ["Its members are not known until it is downloaded."]))
            return
        else:
            members = (listing := self._download()).entries
        new = self._next_record(old, members)
        new.at += old is not stored  # Of twins, too, one must be the later.
        plan = Plan(self._root, old, new, owner, self._others)
        if listing is None and not self._report.check and any(map(transaction.needs_content, plan.steps)):
            new.members = (listing := self._download()).entries
            plan = Plan(self._root, old, new, owner, self._others)  # Time has passed.
        new.installed = plan.installed
        self._notes.want(*map(path_notes.subject, plan.wanted))
        self._report.warnings += plan.warnings[:_MOST_WARNINGS]
        if plan.gives_way:  # No file shows when the other config goes, so the footprint must not skip the next run.
            self._report.verified = dict.fromkeys((self._wanted.path, f"{self._wanted.path}/"), "overwritten")
        if not self._report.check:
            self._apply(stored, new, plan.steps, listing)
        if plan.steps:
            self._report.add(self._diff(old, _lines(plan.steps)))

    def _next_record(self, old: Record, members: dict[str, Entry]) -> Record:
        told = self._notes.data
        new = Record(self._origin, self._top, members, {}, old.at, told.key or old.key, old.claimed, old.owned)
        if old.origin != self._origin:
            new.at = max([time.time_ns(), *(each.at + 1 for each in self._records)])
        if told.claims is not None:
            new.claimed, new.owned = {path: key for key, each in told.claims.items() for path in each}, told.owned
        return new

    def _require_directory(self) -> None:
        files.require_parents(self._directory)
        if (found := files.look(self._directory)) and not stat.S_ISDIR(found.st_mode):
            message = f"{self._wanted.path} is {files.kind_of(found)}, not a directory. Give the one to unpack into."
            raise KeelError(reason="NotADirectory", message=message)

    def _recovered(self) -> Record:
        """Return the record, after undoing a change that was cut off."""
        stored = record.load(self._root, self._name)
        if stored.phase == "open":
            self._report.add(diffs.of_entry(self._wanted.path, ["an unpacking that was cut off is undone"]))
        if stored.steps and not self._report.check:
            unfinished = Transaction(self._root, self._name, stored.steps)
            if stored.phase == "open":
                path_notes.keep(self._root, {step.path for step in stored.steps}, for_a_rollback=False)
                unfinished.undo()
            unfinished.end(stored)
        return record.at_rest(stored)

    @functools.cached_property
    def _records(self) -> list[Record]:
        return [record.load(self._root, name) for name in records.names(self._root, record.KIND) if name != self._name]

    def _others(self) -> list[Record]:
        """Leave out those whose configs are known to be gone."""
        live = self._notes.data.claims
        return [each for each in self._records if live is None or each.key in live]

    def _download(self) -> Listing:
        # On the directory's disk, since /tmp is often memory. It has no name, so a crash leaves nothing.
        nearest = next(filter(Path.is_dir, (self._directory, *self._directory.parents)))
        file = self._stack.enter_context(tempfile.TemporaryFile(dir=nearest))  # noqa: SIM115
        file.writelines(checksums.fetched(self._root, self._wanted.url, self._wanted.route, self._wanted.pinned))
        file.flush()
        return Listing(file, self._wanted.strip_components)

    def _apply(self, stored: Record, new: Record, steps: list[Step], listing: Listing | None) -> None:
        if not steps:
            if new != stored:
                record.save(self._root, self._name, new)
            return
        subject = f"{record.KIND}:{self._name}"
        self._notes.keep_for_a_rollback(subject, vars(stored) if stored.origin else None)
        self._notes.keep(subject, None)
        path_notes.keep(self._root, {step.path for step in steps})
        change = Transaction(self._root, self._name, steps)
        try:
            change.run(stored, new, listing)
        except KeelError:
            if change.is_under_way:
                self._report.add("")
            raise

    def _diff(self, old: Record, lines: list[str]) -> str:
        origins = [f"-{old.origin}"] * bool(old.origin) + [f"+{self._origin}, from {web.shown(self._wanted.url)}"]
        return diffs.of_entry(self._wanted.path, (), [*(origins if old.origin != self._origin else ()), *lines])


def _lines(steps: list[Step]) -> list[str]:
    lines = []
    for step in sorted(steps, key=lambda each: each.path)[:_MOST_DIFF_LINES]:
        if step.old:
            lines.append(f"-{step.path}: {_described(*step.old)}")
        if step.new:
            lines.append(f"+{step.path}: {_described(step.new, step.uid, step.gid)}")
    more = len(steps) - _MOST_DIFF_LINES
    return [*lines, f"... and {more} more"] if more > 0 else lines


def _described(entry: Entry, uid: int | None, gid: int | None) -> str:
    what = {"file": f"sha256 {entry.content[:12]}", "link": f"link to {entry.content}"}.get(entry.kind, entry.kind)
    facts = {"mode": None if entry.mode is None else f"{entry.mode:04o}", "owner": uid, "group": gid}
    return ", ".join([what, *(f"{name} {value}" for name, value in facts.items() if value is not None)])
