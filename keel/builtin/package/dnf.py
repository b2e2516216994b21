"""Fedora, RHEL and their kin."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from keel.builtin.package import commands, rpm
from keel.builtin.package.model import Exclusion, Package, Transaction, Wanted

_LOCK_ENTRY = re.compile(r"(?m)^(?:\d+:)?([^#!\s]\S*)-[^-\s]+-[^-\s]+$")
_DECLINED = re.compile(r"Operation aborted|Exiting on user command")
# A setting may go on in indented lines.
_FILTER = re.compile(r"(?m)^(exclude|excludepkgs|includepkgs)[ \t]*=(.*(?:\n[ \t]+\S.*)*)")
_EXCLUDED_ARGUMENT = r"All matches were filtered out by exclude|matches only excluded packages"
_TOML_LOCKS = "/etc/dnf/versionlock.toml"


class Dnf(rpm.RpmManager):
    name = "dnf"
    program = "dnf"
    lists = "/var/cache/dnf"
    plugins = "/etc/dnf/plugins"
    settings = "/etc/dnf/dnf.conf"
    no_excludes = "--disableexcludes=all"
    no_modules = "--disable-modular-filtering"
    marks = ("install", "remove")  # Its words for wanted and for automatic.
    locked = r"Failed to obtain rpm transaction lock|can't create transaction lock"
    download_failed = r"(?i)error downloading|failed to download|no more mirrors|error opening|could not open"
    conflict = r"conflicts with|conflicting requests|protected packages"
    excluded = r"filtered out by (exclude|modular) filtering|matches only (excluded packages|packages excluded)"

    def held_names(self) -> set[str]:
        return set(_LOCK_ENTRY.findall(commands.read(f"{self.plugins}/versionlock.list")))

    def offers(self, name: str, *options: str) -> list[Package]:
        question = ["--whatprovides", rpm.split_architecture(name)[0], "--qf", "%{name} %{arch} %{evr}\n"]
        rows = map(str.split, self.look_up("repoquery", *options, *question).splitlines())
        return rpm.answering(name, [rpm.package(*row) for row in rows if len(row) == 3 and row[1] != "src"])

    def look_up(self, *arguments: str) -> str:
        """Query the lists. Those that cannot be read offer nothing, and the refresh that follows says why."""
        # The plugin would hide the version that a held package is to move to.
        result = self.run(*self.command(), "--quiet", "--disableplugin=versionlock", *arguments)
        return "" if result.status else result.stdout

    def refresh(self) -> None:
        self.checked(self.run(self.program, *self.options, "-y", "makecache", "--refresh"), "refresh its lists")

    def install(self, targets: Sequence[Wanted]) -> None:
        for step in self.steps(targets):
            self.checked(self.run(*self.command(), "-y", *step), "install")

    def remove(self, names: Sequence[str]) -> None:
        self.checked(self.run(*self.command(), "-y", *_removal(names)), "remove")

    def simulate_install(self, targets: Sequence[Wanted]) -> Transaction:
        whole = Transaction(set(), set())
        for step in (self._simulate("install", each) for each in self.steps(targets)):
            whole.removed.update(step.removed)
            whole.moved.update(step.moved)
            whole.downgraded.update(step.downgraded)
            whole.arriving.update(step.arriving)
        return whole

    def removed_by_removal(self, names: Sequence[str]) -> set[str]:
        return self._simulate("remove", _removal(names)).removed

    def steps(self, targets: Sequence[Wanted]) -> list[list[str]]:
        return [["install", *map(rpm.nevra, targets)]]

    def why_no_hold(self) -> str | None:
        if os.path.exists(f"{self.plugins}/versionlock.conf"):
            return None
        return f"{self.name} has no versionlock plugin on this host. Install it, or remove hold."

    def set_hold(self, names: Sequence[str], held: bool) -> None:
        verb = "add" if held else "delete"
        self.checked(self.run(self.program, *self.options, "-y", "versionlock", verb, *names), "change a hold")

    def automatic(self) -> set[str]:
        result = self.ask(*self.offline(), "repoquery", "--installed", "--qf", "%{name} %{arch} %{reason}\n")
        # Each architecture has its own mark, and a bare name stands for them all.
        found: dict[bool, set[str]] = {True: set(), False: set()}
        for name, arch, reason in re.findall(r"(?m)^(\S+) (\S+) (.*)", self.checked(result, "list the dependencies")):
            found[reason.lower().endswith("dependency")] |= {name, f"{name}.{arch}"}
        return found[True] - found[False]

    def set_automatic(self, names: Sequence[str], automatic: bool) -> None:
        self.checked(self.run(*self.offline(), "-y", "mark", self.marks[automatic], *names), "mark a package")

    def exclusions(self) -> list[Exclusion]:
        locks = f"{self.plugins}/versionlock.list"
        entries = re.findall(r"(?m)^[^#\s]\S*", commands.read(locks))
        return [
            *(
                Exclusion(_name_in(pattern), f"{key}={pattern} in {file}")
                for file, key, patterns in self._filters()
                if key != "includepkgs"
                for pattern in patterns
            ),
            *(Exclusion(_name_in(entry.lstrip("!")), f"{entry} in {locks}") for entry in entries),
        ]

    def why_excluded(self, wanted: Wanted, *, offered: bool) -> list[str]:
        if offered or self.request.state == "absent":
            return []
        if not (hidden := self._found_with(self.no_excludes, wanted)):
            by_a_module = self.no_modules and self._found_with(self.no_modules, wanted)
            return ["a module's stream that dnf module list shows as enabled or default"] if by_a_module else []
        included = [f"{key} in {file}" for file, key, _ in self._filters() if key == "includepkgs"]
        return self.settings_for(*hidden) or included or [f"an exclusion in {self.name}'s settings"]

    def _found_with(self, option: str, wanted: Wanted) -> list[str]:
        return [each.name for each in self.offers(wanted.name, option) if each.has_version(wanted.version)]

    def _filters(self) -> Iterator[tuple[Path, str, list[str]]]:
        for file in (Path(self.settings), *sorted(Path("/etc/yum.repos.d").glob("*.repo"))):
            for key, value in _FILTER.findall(commands.read(file)):
                if patterns := value.replace(",", " ").split():
                    yield file, key, patterns

    def offline(self) -> list[str]:
        # A plugin can ask a server, as that of subscription-manager does.
        return [self.program, "--quiet", "--noplugins", "--disablerepo=*", self.no_excludes]

    def command(self) -> list[str]:
        # By default dnf also removes dependencies that are left unused, and the oldest kernel.
        sparing = ("--setopt=clean_requirements_on_remove=0", "--setopt=installonly_limit=0")
        command = [self.program, *(() if self.request.remove_others else sparing), *self.options]
        if self.request.install_recommends is not None:
            command.append(f"--setopt=install_weak_deps={int(self.request.install_recommends)}")
        return [*command, "--cacheonly"] if self.request.check else command

    def proposal(self, action: str, arguments: Sequence[str], *, with_skipped: bool = False) -> str:
        """Return the table of the transaction. If there is nothing to do, that is empty, unless `with_skipped`."""
        result = self.run(*self.command(), "--assumeno", *arguments)
        if not (declined := _DECLINED.search(result.output)):
            self.checked(result, action)
        if re.search(_EXCLUDED_ARGUMENT, result.output):  # For a removal, that is no error to dnf.
            raise self.failure(result, action)
        return result.stdout if declined or with_skipped else ""

    def _simulate(self, action: str, arguments: Sequence[str]) -> Transaction:
        return transaction_in(self.proposal(action, ["--disableplugin=versionlock", *arguments]))


class Dnf5(Dnf):
    lists = "/var/cache/libdnf5"
    no_excludes = "--setopt=disable_excludes=*"
    marks = ("user", "dependency")

    def held_names(self) -> set[str]:
        return {entry.get("name", "") for entry in tomllib.loads(commands.read(_TOML_LOCKS)).get("packages", [])}

    def exclusions(self) -> list[Exclusion]:
        return [*super().exclusions(), *(Exclusion(name, f"{name} in {_TOML_LOCKS}") for name in self.held_names())]

    def why_no_hold(self) -> str | None:
        return None


def _name_in(pattern: str) -> str:
    """Return the part of a pattern such as 0:kubelet-1.30* that matches names."""
    return rpm.split_architecture(re.sub(r"^\d+:|-\d.*", "", pattern))[0]


def _removal(names: Sequence[str]) -> list[str]:
    return ["remove", *(rpm.nevra(Wanted(name)) for name in names)]


def transaction_in(table: str) -> Transaction:
    """Read a transaction's table. A package that one of another name replaces counts as removed."""
    rows: list[tuple[str, str]] = []
    heading = ""
    for line in table.partition("Transaction Summary")[0].splitlines():
        if replaced := re.match(r" +replacing +(\S+)", line):
            rows.append(("Removing", rpm.split_architecture(replaced[1])[0]))
        elif (row := re.match(r" (\S+)", line)) and heading and not heading.startswith("Skipping"):
            rows.append((heading, row[1]))
        elif line.endswith(":"):
            heading = line

    def under(*headings: str) -> set[str]:
        return {name for heading, name in rows if heading.startswith(headings)}

    arriving = {name for heading, name in rows if not heading.startswith("Removing")}
    downgraded = under("Downgrading")
    return Transaction(under("Removing") - arriving, under("Upgrading", "Updating") | downgraded, downgraded, arriving)
