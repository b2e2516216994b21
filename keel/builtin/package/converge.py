"""Query, act on what differs, and query again."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from keel.builtin.package import commands, detect, model, rollback
from keel.builtin.package.database import Database
from keel.builtin.package.manager import CommandError, Manager
from keel.builtin.package.model import Package, PackageRequest, PackageResult, Transaction, Wanted, named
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
        with way.noting_the_rest():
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
            with self._explained():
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
        self._note(unmet)
        note_marks(automatic)
        try:
            with self._recorded(before):
                self._act()
        finally:
            self._note_providers(unmet, before)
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
            note_marks(automatic)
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

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """Add the hold or setting that caused a conflict. A manager names only the package."""
        try:
            yield
        except CommandError as error:
            if error.reason not in ("PackageConflict", "PackageExcluded"):
                raise
            words = re.findall(r"\w[\w.+-]*", error.output)
            names = {*words, *(re.sub(r"-\d.*", "", word) for word in words)}
            held = {each.name for each in self.database.packages if each.held} & names
            held -= set(self.database.held(self.database.unmet()))
            causes = [f"This host has {named(settings)}."] if (settings := self.manager.settings_for(*names)) else []
            causes += [f"{named(sorted(held))} is held on this host."] if held else []
            raise CommandError(
                reason=error.reason, message=" ".join([error.message, *causes]), output=error.output
            ) from error

    def _note(self, unmet: Sequence[Wanted]) -> None:
        for wanted in unmet:
            found = next(({"version": each.version, "held": each.held} for each in self.database.called(wanted)), None)
            revert_notes.current.keep(f"package:{wanted.name}", found)

    def _note_leaving(self, names: Collection[str]) -> None:
        """Note the packages that go without being named, so that a revert brings them back as they were."""
        if names and not self.request.check:
            automatic = self.manager.automatic()
            with revert_notes.current.together():
                self._note([Wanted(name) for name in names])
                note_marks({name: Wanted(name) for name in names if name in automatic})

    def _note_providers(self, unmet: Sequence[Wanted], before: Sequence[Package]) -> None:
        """Note what a virtual name has brought in, which is known only afterwards."""
        earlier = {each.name for each in before if each.state != "remains"}
        for wanted in unmet:
            new = sorted({each.name for each in self.database.packages if wanted.name in each.provides} - earlier)
            if new and not self.database.called(wanted):
                revert_notes.current.keep(f"package:{wanted.name}", None, left=new)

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
            self._refuse_side_effects(unmet, transaction)
            if self._way_back:
                self._way_back.fetch(transaction.moved)
                self._way_back.note(transaction.arriving)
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

    def _refuse_side_effects(self, unmet: Sequence[Wanted], transaction: Transaction) -> None:
        installing = f"Installing {named(map(str, unmet))}"
        if moved := transaction.moved & self.database.pinned():
            raise conflict(f"{installing} would change the version of {named(sorted(moved))}. Give versions that fit.")
        if self.request.remove_others:
            self._note_leaving(transaction.removed)
            return
        # Another config may want the newer version, and the two would reverse each other on every run.
        listed = {each.name for wanted in self.database.wanted for each in self.database.called(wanted)}
        unnamed = transaction.downgraded - listed
        if unnamed and not self.request.downgrade_others and (kept := sorted(unnamed - self.manager.automatic())):
            raise conflict(
                f"{installing} would downgrade {named(kept)}. If that is meant, list all here as name=version items."
            )
        if others := named(sorted(transaction.removed)):
            fix = f"remove {others} in a config of its own, with state: absent, and name that in this one's dependsOn"
            if any(map(self.database.called, unmet)):
                fix += "; if their versions are tied, list both here as name=version items"
            raise conflict(f"{installing} would remove {others}, as they conflict. If that is meant, {fix}.")

    def _remove(self, unmet: Sequence[Wanted]) -> None:
        self.offers.refuse_excluded(unmet)
        with self._released(unmet):
            self.manager.remove(self._removable(unmet))

    def _removable(self, unmet: Sequence[Wanted]) -> list[str]:
        names = [wanted.name for wanted in unmet]
        listed = {each.name for wanted in unmet for each in self.database.called(wanted)}
        others = self.manager.removed_by_removal(names) - listed
        if self.request.remove_others:
            self._note_leaving(others)
        elif others:
            raise conflict(
                f"Removing {named(map(str, unmet))} would remove {named(sorted(others))}. "
                "If that is meant, list those with state: absent."
            )
        return names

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
                self._removable(unmet)
            return after
        if unmet and all(map(self.offers.matching, unmet)) and not any(each.held for each in leaving):
            self._refuse_side_effects(unmet, self.manager.simulate_install(list(map(self._target, unmet))))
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


def note_marks(automatic: Mapping[str, Wanted]) -> None:
    for name, wanted in automatic.items():
        revert_notes.current.keep(f"mark:{name}", "automatic", alias=f"package:{wanted.name}")


def conflict(message: str) -> KeelError:
    return KeelError(reason="PackageConflict", message=message)
