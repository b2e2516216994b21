"""The type package_upgrade: simulate an upgrade, make it, and ask for the reboots that the host shows it needs."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from keel.builtin.package import commands, detect
from keel.builtin.package.manager import CommandError, Manager
from keel.builtin.package.model import Package, PackageRequest, PackageResult, named
from keel.builtin.package_upgrade import apt, dnf, signals, zypper
from keel.builtin.package_upgrade.kernels import Kernels
from keel.builtin.package_upgrade.upgrader import Plan, Upgrader, unfinished_in
from keel.builtin.shared.report import Report
from keel.errors import KeelError

_UPGRADERS: dict[str, type[Upgrader]] = {
    "apt": apt.AptUpgrader,
    "dnf": dnf.DnfUpgrader,
    "zypper": zypper.ZypperUpgrader,
}
_MOST_TRANSACTIONS = 3  # zypper patches itself first, and the rest in a second one.


def ensure(
    report: Report,
    *,
    upgrade: str = "security",
    exclude: Sequence[str] = (),
    trial: bool = False,
    may_reboot: bool = False,
    prepares: bool = False,
    rebooted: bool = False,
) -> None:
    """With `prepares`, a check refreshes the lists and downloads. Any other check keeps to the lists that it finds."""
    with _explained(report):
        writes = prepares or not report.check
        manager = _manager(PackageRequest(check=not writes), required=upgrade != "none")
        commands.wait_for_unit()
        if manager:  # A transaction that is under way has yet to raise some of its signals.
            manager.wait_for_locks()
        kernels, expected = Kernels(report, trial=trial, may_reboot=may_reboot), set[str]()
        if manager and upgrade != "none":
            upgrader = _upgrader(manager, security=upgrade == "security", exclude=exclude)
            if writes and not kernels.is_on_trial():  # A trial boot is to prove what was installed before it.
                _refresh(report, upgrader, required=report.check or not rebooted)
            expected = _Run(report, upgrader, kernels).upgrade()
        kernels.prepare(set())
        kernels.request_reboot(expected)
        signals.request_reboots(report, manager)


@contextlib.contextmanager
def _explained(report: Report) -> Iterator[None]:
    try:
        yield
    except CommandError as error:
        report.output = error.output
        raise
    except OSError as error:
        raise KeelError(reason="PackageManagerFailed", message=f"{error}. Check the host's disks.") from error


def _manager(request: PackageRequest, *, required: bool) -> Manager | None:
    try:
        return detect.manager_of(Path("/"))(request)
    except KeelError:
        if required:
            raise
        return None


def _upgrader(manager: Manager, *, security: bool, exclude: Sequence[str]) -> Upgrader:
    if manager.name not in _UPGRADERS:
        raise KeelError(
            reason="NoPackageManager",
            message=f"Keel upgrades with apt, dnf or zypper, and this host has {manager.name}. "
            "Set upgrade: none, or leave this node out with nodeSelector.",
        )
    return _UPGRADERS[manager.name](manager, security=security, exclude=exclude)


def _refresh(report: Report, upgrader: Upgrader, *, required: bool) -> None:
    """The run that follows a reboot needs no repository, so that an outage does not keep the node cordoned."""
    try:
        upgrader.refresh()
    except CommandError as error:
        if required:
            raise CommandError(reason="RefreshFailed", message=error.message, output=error.output) from error
        report.notices.append(error.message)


@dataclasses.dataclass
class _Run:
    report: Report
    upgrader: Upgrader
    kernels: Kernels

    @property
    def _manager(self) -> Manager:
        return self.upgrader.manager

    def upgrade(self) -> set[str]:
        """Return the kernels that a check leaves uninstalled."""
        if self._manager.request.check and not self.upgrader.has_lists():
            self.report.add("refresh the lists, and install the updates that they have\n")
            self.report.warn("The host has no package lists yet, so this check cannot tell which updates there are.")
            return set()
        if self.upgrader.security and not self.upgrader.has_security_data():
            raise KeelError(
                reason="NoSecurityMetadata",
                message=f"No repository of this host has {self.upgrader.security_data}, so {self._manager.name} "
                "cannot tell security updates from others. Add one that does, or set upgrade: all.",
            )
        self._manager.wait_for_locks()  # Another's transaction, begun during the refresh, would look unfinished.
        if self.report.check:
            return self._predict()
        self._apply()
        return set()

    def _predict(self) -> set[str]:
        before = self._manager.query()
        unfinished = unfinished_in(before)
        # Until that work is done, apt may see no way forward, and may refuse to download.
        if cut_off := unfinished or self._manager.is_interrupted():
            steps = "".join(f"finish installing {each.name} {each.version}\n" for each in unfinished)
            self.report.add(steps or "finish the transaction that was interrupted\n")
        plan = Plan() if cut_off else self._plan()
        kernels = self.kernels.among([*unfinished, *plan.arriving])
        self.kernels.prepare(kernels)
        if plan.arriving:
            names = {each.name for each in plan.arriving}
            # rpm installs a kernel beside the others.
            leaving = (each for each in before if each.name in names and self.kernels.among([each]) <= kernels)
            self.report.add(_diff(list(leaving), plan.arriving))
            if not self._manager.request.check:
                self.upgrader.carry_out(plan, download_only=True)
        return kernels

    def _apply(self) -> None:
        before = self._manager.query()
        if unfinished := unfinished_in(before):
            self.kernels.prepare(self.kernels.among(unfinished))
        with self._recorded() if unfinished else contextlib.nullcontext():
            self._manager.recover(before)
        for remaining in reversed(range(_MOST_TRANSACTIONS + 1)):
            if not (plan := self._plan()).arriving or not remaining:
                break
            self.kernels.prepare(self.kernels.among(plan.arriving))
            with self._recorded():
                self.upgrader.carry_out(plan, download_only=False)
        if wrong := [*plan.arriving, *unfinished_in(self.upgrader.database)]:
            raise KeelError(
                reason="PackageStateWrong",
                message=f"{self._manager.name} has not finished installing {named(each.name for each in wrong)}. "
                "Install that on the host to see why.",
            )

    def _plan(self) -> Plan:
        plan = self.upgrader.plan()
        notice = (
            f"{named(plan.kept_back)} cannot be upgraded now. "
            "An update may need a removal or a package that is excluded or held, rank too low in the host's settings, "
            "or still be in its phased release."
        )
        if plan.kept_back and notice not in self.report.notices:
            self.report.notices.append(notice)
        return plan

    @contextlib.contextmanager
    def _recorded(self) -> Iterator[None]:
        """Report what the database shows to have changed, also after a failure."""
        self._manager.wait_for_locks()
        before = set(self._manager.query())
        self.report.add("(unknown)\n")  # This stays if the last query fails.
        try:
            yield
        finally:
            after = set(self._manager.query())
            self.report.changes.pop()
            if before != after:
                self.report.add(_diff(list(before - after), list(after - before)))
                self.report.packages += self.report.changes[-1].splitlines()


def _diff(leaving: Sequence[Package], arriving: Sequence[Package]) -> str:
    return PackageResult(sorted(map(str, leaving)), sorted(map(str, arriving))).diff
