"""Query, act on what differs, and query again.

`changed` is the difference between the whole database before and after, holds included, even when the run fails. A
refresh is no change, and happens at most once a run. Of several versions that match, the newest is installed. What
another process installs while Keel waits for its lock is not counted.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from keel.builtin.package import commands, conflicts, detect, model, notes, rollback
from keel.builtin.package.database import Database
from keel.builtin.package.manager import Manager
from keel.builtin.package.model import Package, PackageRequest, PackageResult, Wanted, named
from keel.builtin.package.offers import Offers
from keel.errors import KeelError
from keel.state import revert_notes


def ensure(request: PackageRequest) -> PackageResult:
    """Bring the packages to their state. A fault comes back in the result, with what changed before it."""
    outcome = PackageResult()
    with reporting(outcome):
        model.validate(request)
        manager = detect.manager_of(Path("/"), request.manager)(request)
        commands.wait_for_unit()
        Run(manager, outcome).converge()
    return outcome


@contextlib.contextmanager
def reporting(outcome: PackageResult) -> Iterator[None]:
    try:
        yield
    except KeelError as error:
        outcome.error = error
    except OSError as error:
        outcome.error = KeelError(reason="PackageManagerFailed", message=f"{error}. Check the host's disks.")


class Run:
    """One request on one host. The stock modules' tasks run in subclasses."""

    def __init__(self, manager: Manager, outcome: PackageResult) -> None:
        self.manager, self.request, self.outcome = manager, manager.request, outcome
        self.offers = Offers(manager, outcome)
        self.database = Database(manager, self.offers)
        self._way_back: rollback.Way | None = None

    def converge(self) -> None:
        kinds = ("package",) if self.request.hold is None else ("package", "hold")
        revert_notes.current.want(*(f"{kind}:{wanted.name}" for kind in kinds for wanted in self.database.wanted))
        self.offers.refresh_if_asked()
        self.database.query()
        automatic = self.database.automatic()
        differs = self.database.unmet() or self.database.wrong_holds() or automatic
        if differs and rollback.is_in_use("armed") and not self.request.check:
            self._converge_with_a_way_back(automatic)
        elif not self.request.prepare_rollback:
            self._converge(automatic)

    def _converge_with_a_way_back(self, automatic: Mapping[str, Wanted]) -> None:
        self._settled()
        way, unmet = rollback.Way(self.manager, self.offers), self.database.unmet()
        if not self.request.prepare_rollback:  # An earlier step may release the hold.
            self._refuse_held()
        # This comes before any refresh, after which the lists may no longer have the installed versions.
        way.fetch(replaced := {each.name for wanted in unmet for each in self.database.called(wanted)})
        if self.request.prepare_rollback:
            way.fetch(self._foreseen(unmet))
            return
        self._way_back = way
        way.note({*replaced, *self.database.wrong_holds()})
        way.note(each.name for each in self.database.packages if any(map(each.is_called, automatic)))
        with way.noting_marks():
            self._converge(automatic)

    def _foreseen(self, unmet: Sequence[Wanted]) -> set[str]:
        """Return what the install would replace, if that can be told before the earlier steps have run."""
        if unmet and self.request.state != "absent":
            with contextlib.suppress(KeelError):
                self.offers.require(unmet)
                return self.manager.simulate_install([self._target(wanted) for wanted in unmet]).moved
        return set()

    def _converge(self, automatic: Mapping[str, Wanted]) -> None:
        if self.database.unmet() or self.database.wrong_holds():
            with conflicts.explained(self.database):
                self._change(automatic)
            if not self.request.check and self.request.state != "absent":
                automatic = self.database.automatic()  # An install can set marks itself.
        if automatic and self.request.state != "absent":
            self._mark(automatic)

    def _change(self, automatic: Mapping[str, Wanted]) -> None:
        if self.request.check:
            self._refuse_held()
            self._record(self.database.packages, self._predict())
            return
        before = self._settled()
        self._refuse_held()
        unmet = self.database.unmet()
        notes.versions(self.database, unmet)
        notes.marks(automatic)
        try:
            with self._recorded(before):
                self._act()
        finally:
            notes.providers(self.database, unmet, before)
        if wrong := [*map(str, self.database.unmet()), *self.database.wrong_holds()]:
            raise self._state_wrong(wrong)

    def _settled(self) -> list[Package]:
        """Return the database once it is free. What another process installs meanwhile is no change of Keel's."""
        self.manager.wait_for_locks()
        return self.database.query()

    @contextlib.contextmanager
    def _recorded(self, before: Sequence[Package]) -> Iterator[None]:
        try:
            yield
        finally:
            # If the last query fails too, nothing shows that the host is as it was.
            self.outcome.after, self.outcome.needs_restart = ["(unknown)"], True
            self.database.query()
            self._record(before, self.database.packages)

    def _mark(self, automatic: Mapping[str, Wanted]) -> None:
        """Mark them as wanted, or the manager's removal of unused dependencies would take them."""
        names = sorted(automatic)
        if not self.request.check:
            self.manager.wait_for_locks()
            notes.marks(automatic)
            self.manager.set_automatic(names, False)
            if wrong := sorted(self.manager.automatic().intersection(names)):
                raise self._state_wrong([f"the mark of {name}" for name in wrong])
        self.outcome.marked = names

    def _state_wrong(self, wrong: Sequence[str]) -> KeelError:
        return KeelError(
            reason="PackageStateWrong",
            message=f"{self.manager.name} reported success, but left {named(wrong)} not as wanted. "
            "Look for a lock, an exclusion or a replacement in its settings.",
        )

    def _act(self) -> None:
        if self.database.unmet() and self.manager.recover(self.database.packages):
            self.database.query()
        if unmet := self.database.unmet():
            if self.request.state == "absent":
                self._remove(unmet)
            else:
                self._again_with_fresh_lists(lambda: self._install(unmet))
                self._warn_of_broken_sources(unmet)
            self.database.query()
        if names := self.database.wrong_holds():
            for name in names:
                revert_notes.current.keep(f"hold:{name}", not self.request.hold)
            self.manager.set_hold(names, bool(self.request.hold))

    def _install(self, unmet: Sequence[Wanted]) -> None:
        self.offers.require(unmet)
        targets = [self._target(wanted) for wanted in unmet]
        with self._released(unmet):
            transaction = self.manager.simulate_install(targets)
            conflicts.refuse_side_effects(self.database, unmet, transaction)
            if self._way_back:
                self._way_back.expect(transaction)
            self.manager.install(targets)

    def _again_with_fresh_lists(self, transaction: Callable[[], object]) -> None:
        try:
            transaction()
        except KeelError as error:
            # Stale lists name files that the repository has dropped.
            if error.reason != "DownloadFailed" or not self.offers.refresh():
                raise
            transaction()

    def _warn_of_broken_sources(self, installed: Sequence[Wanted]) -> None:
        if self.manager.sources_complaint():  # It is not quoted, as a URL in it can hold a token.
            self.outcome.warnings.append(
                f"{self.manager.name} cannot read its sources since the install of {named(map(str, installed))}, "
                "which may have added its own. Run apt-get update on the host to see why."
            )

    def _remove(self, unmet: Sequence[Wanted]) -> None:
        self.offers.refuse_excluded(unmet)
        with self._released(unmet):
            self.manager.remove(conflicts.removable(self.database, unmet))

    def _predict(self) -> list[Package]:
        unmet = self.database.unmet()
        self.offers.refuse_excluded(unmet)
        leaving = [each for wanted in unmet for each in self.database.called(wanted)]
        flipped = self.database.wrong_holds()
        after = [
            dataclasses.replace(each, held=not each.held) if each.name in flipped else each
            for each in self.database.packages
            if each not in leaving
        ]
        if self.request.state == "absent":
            if unmet and not any(each.held for each in leaving):
                conflicts.removable(self.database, unmet)
            return after
        if unmet and all(map(self.offers.matching, unmet)) and not any(each.held for each in leaving):
            conflicts.refuse_side_effects(
                self.database, unmet, self.manager.simulate_install(list(map(self._target, unmet)))
            )
        for wanted in unmet:
            version = wanted.version or "(newest)"
            if not self.offers.matching(wanted):
                self.outcome.warnings.append(f"The host's lists do not offer {wanted}. A real run refreshes them.")
            elif target := self._target(wanted).version:
                version = target
            after.append(Package(wanted.name, version, held=bool(self.request.hold)))
        return after

    def _refuse_held(self) -> None:
        held = self.database.held(self.database.unmet())
        if held and self.request.hold is None:
            fix = self.manager.why_no_hold() or 'Release it there, or set hold: "false" to release it.'
            by = f" by {named(settings)}" if (settings := self.manager.settings_for(*held)) else ""
            raise KeelError(reason="PackageHeld", message=f"{named(held)} is held on this host{by}. {fix}")
        if (self.request.hold or held or self.database.wrong_holds()) and (fault := self.manager.why_no_hold()):
            raise KeelError(reason="HoldUnsupported", message=f"Keel cannot change a hold: {fault}")

    @contextlib.contextmanager
    def _released(self, packages: Iterable[Wanted]) -> Iterator[None]:
        """Release held packages for a config that states `hold`. If the block fails, the holds go back."""
        if held := self.database.held(packages):
            for name in held:
                revert_notes.current.keep(f"hold:{name}", True)
            self.manager.set_hold(held, False)
        try:
            yield
        except KeelError:
            if held:
                with contextlib.suppress(KeelError):
                    self.manager.set_hold(held, True)
            raise

    def _target(self, wanted: Wanted) -> Wanted:
        present, offers = self.database.called(wanted), self.offers.real(wanted)
        if wanted.version:
            version = self.manager.newest(self.offers.matching(wanted))
        elif self.request.state == "latest" and offers:
            version = self.manager.latest(wanted.name, offers)
        else:  # Repairing a package is no reason to upgrade it.
            same = {each.version for each in present} & {each.version for each in offers}
            return Wanted(wanted.name, min(same, default=None))
        self._refuse_downgrade(wanted, version)
        return Wanted(wanted.name, version)

    def _refuse_downgrade(self, wanted: Wanted, version: str) -> None:
        present = self.database.called(wanted)
        if not self.request.allow_downgrade and any(self.manager.is_older(version, each.version) for each in present):
            raise KeelError(
                reason="DowngradeRefused",
                message=f"{wanted} is older than the installed {present[0].version}. Set allow_downgrade to go back.",
            )

    def _record(self, before: Sequence[Package], after: Sequence[Package]) -> None:
        self.outcome.before = sorted(map(str, set(before) - set(after)))
        self.outcome.after = sorted(map(str, set(after) - set(before)))
        self.outcome.needs_restart = _without_holds(before) != _without_holds(after)


def _without_holds(packages: Iterable[Package]) -> set[Package]:
    return {dataclasses.replace(each, held=False) for each in packages}
