"""A rollback of the type package: note what a change touches, keep the old files, and return to just that state."""

import contextlib
import dataclasses
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from keel.builtin.package import archives, commands
from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Package, Transaction, named
from keel.builtin.package.offers import Offers
from keel.builtin.shared.report import Report
from keel.errors import KeelError
from keel.state import revert_notes

_KIND = "packages"


@dataclass
class _State:
    """Some of the database. A name has no package if it is absent, and on rpm it can have several."""

    packages: dict[str, list[Package]]
    automatic: set[str]

    @classmethod
    def of(cls, manager: Manager) -> "_State":
        state = cls({}, manager.automatic())
        for package in manager.query():
            state.packages.setdefault(package.name, []).append(dataclasses.replace(package, provides=frozenset()))
        return state

    def installed(self, names: Iterable[str]) -> list[Package]:
        return [each for name in sorted(names) for each in self.packages.get(name, []) if each.state != "remains"]

    def marks(self, names: Iterable[str]) -> set[str]:
        return self.automatic & {name for each in self.installed(names) for name in (each.name, *each.aliases)}

    def held(self, names: Iterable[str]) -> set[str]:
        return {each.name for each in self.installed(names) if each.held}

    def entry(self, name: str) -> dict[str, Any]:
        rows = ([each.version, sorted(each.aliases), each.held, each.state] for each in self.packages.get(name, []))
        return {"packages": sorted(rows), "automatic": sorted(self.marks([name]))}


def is_in_use(stage: str) -> bool:
    """A role of another type has made no preparation, so its packages go back as in a revert."""
    return revert_notes.current.data.rollback == stage and revert_notes.current.data.type == "package"


class Way:
    """The way back from one run."""

    def __init__(self, manager: Manager, offers: Offers) -> None:
        self._manager, self._offers, self._archive = manager, offers, archives.of(manager)
        self._before = _State.of(manager)

    def fetch(self, names: Collection[str]) -> None:
        """Keep the files of these installed packages, or refuse the change."""
        cause = self._try_to_fetch(packages := self._before.installed(names))
        if self._archive.lacking(packages) and self._offers.refresh():
            cause = self._try_to_fetch(packages)
        if lacking := named(f"{each.name} {each.version}" for each in self._archive.lacking(packages)):
            fault = f"A rollback would need {lacking}, which {self._manager.name} can get from no repository or cache"
            error = archives.refusal(fault, f"Offer that version again, put its file in {self._archive.cache}, or set")
            error.message += cause and f" {cause}"
            raise error

    def note(self, names: Iterable[str]) -> None:
        if found := {name: self._before.entry(name) for name in names}:
            revert_notes.current.keep_for_a_rollback(f"{_KIND}:{time.time_ns()}", found)

    def expect(self, transaction: Transaction) -> None:
        """Prepare for a simulated transaction. Another tool may have been at work during a download or a refresh."""
        self._before = _State.of(self._manager)
        self.fetch(transaction.moved)
        self.note(transaction.arriving)

    @contextlib.contextmanager
    def noting_marks(self) -> Iterator[None]:
        """Also note the marks that the manager moves unasked. A version or hold that was not foretold is not ours."""
        try:
            yield
        finally:
            before, after = self._before, _State.of(self._manager)
            same = (name for name in before.packages if before.packages[name] == after.packages.get(name))
            self.note(name for name in same if before.marks([name]) != after.marks([name]))

    def _try_to_fetch(self, packages: list[Package]) -> str:
        try:
            if self._archive.lacking(packages):
                self._archive.fetch(packages)
        except KeelError as error:
            if error.reason == "PackageManagerBusy":
                raise
            return error.message
        return ""


def roll_back(report: Report, manager: Manager) -> None:
    """Return each noted package to its version, hold and mark. A fault that may pass is raised."""
    found, since = _noted()
    archive = archives.of(manager)
    manager.options = list(archive.offline)
    commands.wait_for_unit()
    manager.wait_for_locks()
    start, why = _State.of(manager), ""
    try:
        try:
            _restore_versions(report, archive, found)
        except KeelError as error:
            if error.reason == "PackageConflict":
                why = f" {error.message}"
            elif _differences(found, _State.of(manager), versions_only=True):
                report.output = getattr(error, "output", "")
                raise
        finally:
            _restore_holds_and_marks(manager, found, start)
        now = _State.of(manager)
        brought = [name for name, was in found.packages.items() if not was and now.packages.get(name)]
        archive.purge([name for name in brought if not now.installed([name])], since)
    finally:
        end = _State.of(manager)
        for name in (name for name in found.packages if start.entry(name) != end.entry(name)):
            report.add(f"put back {name}\n", restart=_versions(start, name) != _versions(end, name))
    if left := _differences(found, end):
        report.kept.append(f"{' '.join(left)}{why}")


def has_notes() -> bool:
    return bool(revert_notes.current.of_kind(_KIND))


def _noted() -> tuple[_State, int]:
    """Return what the change first found of each package, and when it began."""
    notes = revert_notes.current.of_kind(_KIND).values()
    entries = {name: entry for note in notes for name, entry in note.found.items()}  # The oldest comes last.
    packages = {
        name: [
            Package(name, version, frozenset(aliases), held=held, state=state)
            for version, aliases, held, state in entry["packages"]
        ]
        for name, entry in entries.items()
    }
    automatic = {name for entry in entries.values() for name in entry["automatic"]}
    return _State(packages, automatic), min(note.at for note in notes)


def _restore_versions(report: Report, archive: archives.Archive, found: _State) -> None:
    manager, names = archive.manager, found.packages
    old, now = found.installed(names), _State.of(manager)
    if archive.repair(old, _missing_from(old, now.installed(names))):
        report.add("repair what was interrupted\n")
        now = _State.of(manager)
    returning, leaving = _missing_from(now.installed(names), old), _missing_from(old, now.installed(names))
    # To remove a package whose old version cannot return would be worse than to leave it.
    lost = {each.name for each in archive.lacking(returning)}
    returning, leaving = ([each for each in side if each.name not in lost] for side in (returning, leaving))
    if returning or leaving:
        if held := now.held(each.name for each in leaving):
            manager.set_hold(sorted(held), False)
        archive.replace(leaving, returning)
    if _differences(found, now := _State.of(manager), versions_only=True) and not lost:
        manager.recover(now.installed(now.packages))
        if unfinished := [each.name for each in _State.of(manager).installed(names) if each.state != "installed"]:
            message = (
                f"{named(unfinished)} cannot be configured. Run dpkg --configure --pending on the host to see why."
            )
            raise KeelError(reason="PackageManagerFailed", message=message)


def _restore_holds_and_marks(manager: Manager, found: _State, start: _State) -> None:
    """Going back can itself move the marks of other packages, so those return to what it began with."""
    now = _State.of(manager)
    present = {each.name for each in now.installed(now.packages)}
    ours, others = present & found.packages.keys(), (present & start.packages.keys()) - found.packages.keys()
    held, automatic = found.held(ours), found.marks(ours) | start.marks(others)
    marked = now.marks({each.name for each in found.installed(ours)} | others)
    for names, change, on in (
        (now.held(ours) - held, manager.set_hold, False),
        (held - now.held(ours), manager.set_hold, True),
        (marked - automatic, manager.set_automatic, False),
        (automatic - marked, manager.set_automatic, True),
    ):
        if names:
            change(sorted(names), on)


def _differences(found: _State, now: _State, *, versions_only: bool = False) -> list[str]:
    left = []
    for name in sorted(found.packages):
        was, present = found.installed([name]), now.installed([name])
        was_whole = all(each.state == "installed" for each in was)
        differs = _missing_from(was, present) or _missing_from(present, was)
        if differs or (was_whole and any(each.state != "installed" for each in present)):
            earlier = f"back at {named(each.version for each in was)}" if was else "removed"
            left.append(f"The package {name} is not {earlier}.")
        elif not versions_only and any(
            part(found, [name]) != part(now, [name]) for part in (_State.held, _State.marks)
        ):
            left.append(f"The hold or mark of {name} is not back.")
    return left


def _versions(state: _State, name: str) -> set[tuple[str, str]]:
    return {(each.version, each.state) for each in state.installed([name])}


def _missing_from(these: Iterable[Package], candidates: Iterable[Package]) -> list[Package]:
    known = {(each.aliases, each.version) for each in these}
    return [each for each in candidates if (each.aliases, each.version) not in known]
