"""SUSE and openSUSE."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from keel.builtin.package import commands, rpm
from keel.builtin.package.model import Exclusion, Package, Transaction, Wanted
from keel.host import atomic

_ZYPPER = ("zypper", "--non-interactive")
_LOCKS = "/etc/zypp/locks"
_AUTOMATIC = Path("/var/lib/zypp/AutoInstalled")


class Zypper(rpm.RpmManager):
    name = "zypper"
    program = "zypper"
    lists = "/var/cache/zypp/raw"
    good_statuses = (0, 100, 101, 102, 103, 106)  # Updates, a reboot or a restart are due; a repository was skipped.
    locked = r"System management is locked"
    download_failed = r"not found on medium|Download \(curl\) error|Problem retrieving|is invalid"
    conflict = r"Problem: "
    excluded = r"remove lock to allow"

    def held_names(self) -> set[str]:
        return set(re.findall(r"(?m)^solvable_name: *(\S+)", commands.read(_LOCKS)))

    def offers(self, name: str) -> list[Package]:
        question = ["--details", "--match-exact", "--case-sensitive", "--provides", "--type=package"]
        if self.request.check:
            if not (cached := self.cached()):
                return []
            question += cached
        result = self.run(*_ZYPPER, "--xmlout", "--no-refresh", "search", *question, rpm.split_architecture(name)[0])
        rows = [] if result.status not in self.good_statuses else _elements(result.stdout, ".//solvable")
        offered = (row for row in rows if row["repository"] != "(System Packages)")
        return rpm.answering(name, [rpm.package(row["name"], row["arch"], row["edition"]) for row in offered])

    def refresh(self) -> None:
        self.checked(self.run(*_ZYPPER, "refresh"), "refresh its lists")

    def install(self, targets: Sequence[Wanted]) -> None:
        self.checked(self.run(*_ZYPPER, "--no-refresh", "install", *self._install(targets)), "install")

    def remove(self, names: Sequence[str]) -> None:
        self.checked(self.run(*_ZYPPER, "--disable-repositories", "remove", *_removal(names)), "remove")

    def simulate_install(self, targets: Sequence[Wanted]) -> Transaction:
        return self._simulate("install", [*(self.cached() if self.request.check else ()), *self._install(targets)])

    def removed_by_removal(self, names: Sequence[str]) -> set[str]:
        return self._simulate("remove", _removal(names)).removed

    def set_hold(self, names: Sequence[str], held: bool) -> None:
        self.checked(self.run(*_ZYPPER, "addlock" if held else "removelock", *names), "change a hold")

    def automatic(self) -> set[str]:
        return set(re.findall(r"(?m)^[^#\s]\S*", commands.read(_AUTOMATIC)))

    def set_automatic(self, names: Sequence[str], automatic: bool) -> None:
        # zypper has no command for that, short of installing the package again.
        others = [line for line in commands.read(_AUTOMATIC).splitlines() if line.strip() not in names]
        lines = [*others, *names] if automatic else others
        atomic.write(_AUTOMATIC, "".join(f"{line}\n" for line in lines).encode(), 0o644)

    def exclusions(self) -> list[Exclusion]:
        return [_lock(pattern) for pattern in sorted(self.held_names())]

    def why_excluded(self, wanted: Wanted, *, offered: bool) -> list[str]:
        name = rpm.split_architecture(wanted.name)[0]
        # A lock on some versions, on one repository or on another type of thing may leave a way.
        whole = (
            entry
            for entry in commands.read(_LOCKS).split("\n\n")
            if not re.search(r"(?m)^(version|repo|install_status):|^type: *(?!package)\S", entry)
        )
        locks = (_lock(pattern) for entry in whole for pattern in re.findall(r"(?m)^solvable_name: *(\S+)", entry))
        held = {each.name for each in self.query() if each.held}
        return [lock.setting for lock in locks if lock.covers(name) and lock.pattern not in held]

    def cached(self) -> list[str]:
        """Return options that keep to cached lists. Even with --no-refresh, zypper would download missing ones."""
        return [f"--repo={path.name}" for path in Path(self.lists).glob("*") if any(path.glob("*"))]

    def _install(self, targets: Sequence[Wanted]) -> list[str]:
        options = ["--no-force-resolution"]
        if self.request.allow_downgrade:
            options.append("--oldpackage")
        if self.request.install_recommends is not None:
            options.append("--recommends" if self.request.install_recommends else "--no-recommends")
        return [*options, "--", *map(_capability, targets)]

    def _simulate(self, verb: str, arguments: Sequence[str]) -> Transaction:
        command = ["--disable-repositories" if verb == "remove" else "--no-refresh", verb, "--dry-run", *arguments]
        result = self.run(*_ZYPPER, "--xmlout", *command)
        if result.status not in self.good_statuses:
            self.checked(self.run(*_ZYPPER, *command), verb)  # Again, for a message that is not XML.
        summary = self.checked(result, verb)
        removed = {row["name"] for row in _elements(summary, ".//to-remove/solvable")}
        kinds = ("upgrade", "downgrade", "upgrade-change-arch", "downgrade-change-arch")
        moved = {row["name"] for kind in kinds for row in _elements(summary, f".//to-{kind}/solvable")}
        return Transaction(removed, moved)


def _lock(pattern: str) -> Exclusion:
    return Exclusion(pattern, f"the lock {pattern} in {_LOCKS}")


def _capability(target: Wanted) -> str:
    return "".join(rpm.split_architecture(target.name)) + (f"={target.version}" if target.version else "")


def _removal(names: Sequence[str]) -> list[str]:
    return ["--no-clean-deps", "--name", "--", *(_capability(Wanted(name)) for name in names)]


def _elements(document: str, path: str) -> list[dict[str, str]]:
    return [element.attrib for element in ElementTree.fromstring(document).iterfind(path)]
