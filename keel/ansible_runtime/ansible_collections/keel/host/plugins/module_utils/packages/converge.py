"""Query, act on what differs, and query again."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from keel.errors import KeelError
from keel.host import notebook

from . import commands, detect, model
from .manager import Manager
from .model import Package, Request, Wanted

_MAX_NAMED = 6


@dataclass
class Outcome:
    """What left the database and what came into it. A failure can have both."""

    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    refreshed: bool = False
    warnings: list[str] = field(default_factory=list)
    error: KeelError | None = None

    @property
    def changed(self) -> bool:
        return bool(self.before or self.after)


def ensure(request: Request) -> Outcome:
    """The caller has entered the host."""
    outcome = Outcome()
    try:
        model.validate(request)
        manager = detect.manager_of(Path("/"), request.manager)(request)
        commands.wait_for_unit()
        _Run(manager, outcome).converge()
    except KeelError as error:
        outcome.error = error
    except OSError as error:
        outcome.error = KeelError(reason="PackageManagerFailed", message=f"{error}. Check the host's disks.")
    return outcome


class _Run:
    def __init__(self, manager: Manager, outcome: Outcome) -> None:
        self.manager, self.request, self.outcome = manager, manager.request, outcome
        self.packages = list(dict.fromkeys(self.request.packages))
        self.database: list[Package] = []
        self._offers: dict[str, list[Package]] = {}
        self._tried_refresh = False
        self._refresh_error: KeelError | None = None

    def converge(self) -> None:
        kinds = ("package",) if self.request.hold is None else ("package", "hold")
        notebook.current.want(*(f"{kind}:{wanted.name}" for kind in kinds for wanted in self.packages))
        if (self.request.refresh or self.request.cache_valid_time) and not self._lists_are_fresh():
            self._refresh()
            if self._refresh_error:
                raise self._refresh_error
        self.database = self.manager.query()
        if not self._unmet() and not self._wrong_holds():
            return
        if self.request.check:
            self._refuse_held()
            self._record(self.database, self._predict())
            return
        # What another process installs while Keel waits is no change of Keel's.
        self.manager.wait_for_locks()
        before = self.database = self.manager.query()
        self._refuse_held()
        unmet = self._unmet()
        self._note(unmet)
        try:
            self._act()
        finally:
            # If the last query fails too, nothing shows that the host is as it was.
            self.outcome.after = ["(unknown)"]
            self.database = self.manager.query()
            self._record(before, self.database)
            self._note_providers(unmet, before)
        if wrong := [*map(str, self._unmet()), *self._wrong_holds()]:
            raise KeelError(
                reason="PackageStateWrong",
                message=f"{self.manager.name} reported success, but left {_named(wrong)} not as wanted. "
                "Look for a lock, an exclusion or a replacement in its settings.",
            )

    def _note(self, unmet: Sequence[Wanted]) -> None:
        for wanted in unmet:
            found = next(({"version": each.version, "held": each.held} for each in self._called(wanted)), None)
            notebook.current.keep(f"package:{wanted.name}", found)

    def _note_providers(self, unmet: Sequence[Wanted], before: Sequence[Package]) -> None:
        """What a virtual name has brought in is known only afterwards."""
        earlier = {each.name for each in before if each.state != "remains"}
        for wanted in unmet:
            new = sorted({each.name for each in self.database if wanted.name in each.provides} - earlier)
            if new and not self._called(wanted):
                notebook.current.keep(f"package:{wanted.name}", None, left=new)

    def _act(self) -> None:
        if self._unmet() and self.manager.recover(self.database):
            self.database = self.manager.query()
        if unmet := self._unmet():
            if self.request.state == "absent":
                self._remove(unmet)
            else:
                self._install(unmet)
            self.database = self.manager.query()
        if names := self._wrong_holds():
            for name in names:
                notebook.current.keep(f"hold:{name}", not self.request.hold)
            self.manager.set_hold(names, bool(self.request.hold))

    def _install(self, unmet: Sequence[Wanted]) -> None:
        targets = self._targets(unmet)
        try:
            with self._released(unmet):
                self._refuse_removals(self.manager.removed_by_install(targets), "Installing", unmet)
                self.manager.install(targets)
        except KeelError as error:
            # Stale lists name files that the repository has dropped.
            if error.reason != "DownloadFailed" or not self._refresh():
                raise
            self._install(unmet)

    def _remove(self, unmet: Sequence[Wanted]) -> None:
        with self._released(unmet):
            self.manager.remove(self._removable(unmet))

    def _removable(self, unmet: Sequence[Wanted]) -> list[str]:
        names = [wanted.name for wanted in unmet]
        asked = {each.name for wanted in unmet for each in self._called(wanted)}
        self._refuse_removals(self.manager.removed_by_removal(names) - asked, "Removing", unmet)
        return names

    def _predict(self) -> list[Package]:
        unmet = self._unmet()
        leaving = [each for wanted in unmet for each in self._called(wanted)]
        flipped = self._wrong_holds()
        after = [
            dataclasses.replace(each, held=not each.held) if each.name in flipped else each
            for each in self.database
            if each not in leaving
        ]
        if self.request.state == "absent":
            if unmet and not any(each.held for each in leaving):
                self._removable(unmet)
            return after
        for wanted in unmet:
            version = wanted.version or "(newest)"
            if not self._matching(wanted):
                self.outcome.warnings.append(f"The host's lists do not offer {wanted}. A real run refreshes them.")
            elif target := self._target(wanted).version:
                version = target
            after.append(Package(wanted.name, version, held=bool(self.request.hold)))
        return after

    def _called(self, wanted: Wanted) -> list[Package]:
        counted = (each for each in self.database if each.state != "remains" or self._purging)
        return [each for each in counted if each.is_called(wanted.name)]

    @property
    def _purging(self) -> bool:
        return self.request.state == "absent" and self.request.purge

    def _standing_for(self, wanted: Wanted) -> list[Package]:
        """A provider stands for a name only if no real package has it."""
        if (called := self._called(wanted)) or wanted.version or self.request.state == "absent":
            return called
        providers = [each for each in self.database if wanted.name in each.provides and each.state == "installed"]
        return [] if providers and self._real_offers(wanted) else providers

    def _unmet(self) -> list[Wanted]:
        return [wanted for wanted in self.packages if not self._is_met(wanted)]

    def _is_met(self, wanted: Wanted) -> bool:
        found = self._standing_for(wanted)
        if self.request.state == "absent":
            return not found
        found = [each for each in found if each.state == "installed" and each.has_version(wanted.version)]
        if found and self.request.state == "latest" and (offers := self._real_offers(wanted)):
            return not self.manager.is_older(self.manager.newest(found), self.manager.latest(wanted.name, offers))
        return bool(found)

    def _wrong_holds(self) -> list[str]:
        if self.request.hold is None or self.request.state == "absent":
            return []
        found = (each for wanted in self.packages for each in self._standing_for(wanted))
        return sorted({each.name for each in found if each.held != self.request.hold})

    def _held(self, packages: Iterable[Wanted]) -> list[str]:
        return sorted({each.name for wanted in packages for each in self._called(wanted) if each.held})

    def _refuse_held(self) -> None:
        held = self._held(self._unmet())
        if held and self.request.hold is None:
            raise KeelError(
                reason="PackageHeld",
                message=f'{_named(held)} is held on this host. Release it there, or set hold: "false" to release it.',
            )
        if (self.request.hold or held or self._wrong_holds()) and (fault := self.manager.why_no_hold()):
            raise KeelError(reason="HoldUnsupported", message=f"Keel cannot change a hold: {fault}")

    @contextlib.contextmanager
    def _released(self, packages: Iterable[Wanted]) -> Iterator[None]:
        """A config that states `hold` may change a held package. If that fails, the hold goes back."""
        if held := self._held(packages):
            for name in held:
                notebook.current.keep(f"hold:{name}", True)
            self.manager.set_hold(held, False)
        try:
            yield
        except KeelError:
            if held:
                with contextlib.suppress(KeelError):
                    self.manager.set_hold(held, True)
            raise

    def _refuse_removals(self, others: set[str], verb: str, packages: Sequence[Wanted]) -> None:
        if others:
            raise KeelError(
                reason="PackageConflict",
                message=f"{verb} {_named(map(str, packages))} would remove {_named(sorted(others))}. "
                "If that is meant, list those with state: absent.",
            )

    def _offered(self, wanted: Wanted) -> list[Package]:
        if wanted.name not in self._offers:
            self._offers[wanted.name] = self.manager.offers(wanted.name)
        return self._offers[wanted.name]

    def _real_offers(self, wanted: Wanted) -> list[Package]:
        return [each for each in self._offered(wanted) if each.is_called(wanted.name)]

    def _matching(self, wanted: Wanted) -> list[Package]:
        if wanted.version is None:
            return self._offered(wanted)
        return [each for each in self._real_offers(wanted) if each.has_version(wanted.version)]

    def _targets(self, unmet: Sequence[Wanted]) -> list[Wanted]:
        if not all(map(self._matching, unmet)):
            self._refresh()
        missing = [wanted for wanted in unmet if not self._matching(wanted)]
        if not missing:
            return [self._target(wanted) for wanted in unmet]
        if self._refresh_error:
            raise self._refresh_error
        if unknown := [wanted.name for wanted in missing if not self._offered(wanted)]:
            raise KeelError(
                reason="PackageNotFound",
                message=f"{self.manager.name} has no package {_named(unknown)}, even with fresh lists. "
                "Check the name and the host's repositories.",
            )
        offered = self._real_offers(missing[0])
        choice = [each.version for each in offered] or [
            f"{each.name} in its place" for each in self._offered(missing[0])
        ]
        raise KeelError(
            reason="VersionUnavailable",
            message=f"{self.manager.name} does not offer {missing[0]}. Use one of: {_named(dict.fromkeys(choice))}.",
        )

    def _target(self, wanted: Wanted) -> Wanted:
        present, offers = self._called(wanted), self._real_offers(wanted)
        if wanted.version:
            version = self.manager.newest(self._matching(wanted))
        elif self.request.state == "latest" and offers:
            version = self.manager.latest(wanted.name, offers)
        else:  # Repairing a package is no reason to upgrade it.
            same = {each.version for each in present} & {each.version for each in offers}
            return Wanted(wanted.name, min(same, default=None))
        if not self.request.allow_downgrade and any(self.manager.is_older(version, each.version) for each in present):
            raise KeelError(
                reason="DowngradeRefused",
                message=f"{wanted} is older than the installed {present[0].version}. Set allow_downgrade to go back.",
            )
        return Wanted(wanted.name, version)

    def _lists_are_fresh(self) -> bool:
        try:
            return 0 <= time.time() - os.stat(self.manager.lists).st_mtime < self.request.cache_valid_time
        except OSError:
            return False

    def _refresh(self) -> bool:
        """Refresh at most once a run, and tell whether this call did. One dead repository need not stop the rest."""
        if self._tried_refresh or self.request.check:
            return False
        self._tried_refresh = True
        self._offers.clear()
        try:
            self.manager.refresh()
        except KeelError as error:
            reason = error.reason if error.reason == "PackageManagerBusy" else "RefreshFailed"
            self._refresh_error = KeelError(reason=reason, message=error.message)
            self.outcome.warnings.append(error.message)
        else:
            self.outcome.refreshed = True
            with contextlib.suppress(OSError):
                os.utime(self.manager.lists)
        return True

    def _record(self, before: Sequence[Package], after: Sequence[Package]) -> None:
        self.outcome.before = sorted(map(str, set(before) - set(after)))
        self.outcome.after = sorted(map(str, set(after) - set(before)))


def _named(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - _MAX_NAMED} more" if len(listed) > _MAX_NAMED else ""
    return ", ".join(listed[:_MAX_NAMED]) + more
