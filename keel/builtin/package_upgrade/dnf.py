"""Upgrades with dnf 4 and dnf5."""

import dataclasses
import re
import tempfile
from pathlib import Path

from keel.builtin.package import dnf, rpm
from keel.builtin.package.model import Package
from keel.builtin.package_upgrade.upgrader import Plan, Upgrader

# Lists that expired in mid-run would make the transaction another than the one that was simulated.
_OPTIONS = ("--setopt=best=0", "--setopt=metadata_expire=-1", "--setopt=*.metadata_expire=-1")
# dnf 4 breaks a row after a long name.
_ROW = re.compile(r"(?m)^(\w.*):$|^ (\S+)\s+(\S+)\s+(\S+-\S+)|^ +replacing\s+(\S+)")


class DnfUpgrader(Upgrader):
    manager: dnf.Dnf
    security_data = "advisories (updateinfo) for its packages"

    def refresh(self) -> None:
        """Some distributions let dnf skip a repository that is down, whose updates would then pass for installed."""
        strict = ("--setopt=skip_if_unavailable=0", "--setopt=*.skip_if_unavailable=0")
        done = self.manager.run(self.manager.program, *strict, "-y", "makecache", "--refresh")
        self.manager.checked(done, "refresh its lists")

    def has_lists(self) -> bool:
        return any(Path(self.manager.lists).glob("*/repodata/repomd.xml"))

    def has_security_data(self) -> bool:
        with tempfile.TemporaryDirectory() as logs:
            question = [*_OPTIONS, f"--setopt=logdir={logs}", "--quiet", "updateinfo", "list", "--all"]
            listed = self.manager.run(*self.manager.command(), *question)
        return bool(self.manager.checked(listed, "read its advisories").strip())

    def simulate(self, frozen: frozenset[str]) -> Plan:
        with tempfile.TemporaryDirectory() as logs:
            arguments = [f"--setopt=logdir={logs}", *self._upgrade(frozen)]
            plan = plan_in(self.manager.proposal("upgrade", arguments, with_skipped=True), frozen)
        return dataclasses.replace(plan, kept_back=sorted(self._in_the_way.union(plan.kept_back)))

    def carry_out(self, plan: Plan, *, download_only: bool) -> None:
        command = [*self.manager.command(), "-y", *self._upgrade(plan.frozen), *["--downloadonly"] * download_only]
        self.manager.checked(self.manager.run(*command), "upgrade")

    def _upgrade(self, frozen: frozenset[str]) -> list[str]:
        excluded = (f"--exclude={name}" for name in sorted(frozen))
        return [*_OPTIONS, *excluded, "upgrade", *["--security"] * self.security]


def plan_in(table: str, frozen: frozenset[str] = frozenset()) -> Plan:
    arriving: list[Package] = []
    removing, skipped, heading = set(), set(), ""
    for title, name, architecture, version, replaced in _ROW.findall(table.partition("Transaction Summary")[0]):
        heading = title or heading
        if replaced and arriving and rpm.split_architecture(replaced)[0] != arriving[-1].name:
            removing.add(arriving[-1].name)
        elif name and heading.startswith(("Installing", "Upgrading")):
            arriving.append(rpm.package(name, architecture, version))
        elif name and heading.startswith(("Removing", "Downgrading")):
            removing.add(name)
        elif name and heading.startswith("Skipping"):
            skipped.add(name)
    return Plan(arriving, frozenset(removing), sorted(skipped - {each.name for each in arriving}), frozen)
